"""A v1 client's buffers, through its `fs/*` methods."""

from __future__ import annotations

import errno
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.acp.clients import Traits
from dsh_acp.lib.peer import Peer, RpcError
from dsh_acp.seams.editor import Editor

if TYPE_CHECKING:
    from dsh_acp.acp.messages import v1

READ_SECONDS = 10


class Buffers(Editor):
    def __init__(self, peer: Peer, traits: Traits, session_id: str) -> None:
        self._peer, self._traits, self._session_id = peer, traits, session_id

    @property
    def damages_files(self) -> bool:
        return self._traits.damages_files

    async def read(self, path: Path) -> str | None:
        asked: v1.ReadFile = {"sessionId": self._session_id, "path": str(path)}
        # Clients disagree on the error for a file that is missing, binary or outside the project.
        with suppress(RpcError), anyio.fail_after(READ_SECONDS):
            text = (await self._peer.request("fs/read_text_file", asked)).get("content")
            return text if isinstance(text, str) else None
        return None

    async def write(self, path: Path, text: str) -> None:
        asked: v1.WriteFile = {"sessionId": self._session_id, "path": str(path), "content": text}
        try:
            await self._peer.request("fs/write_text_file", asked)
        except RpcError as error:
            raise OSError(errno.EIO, f"The editor could not save ({error})", str(path)) from None
