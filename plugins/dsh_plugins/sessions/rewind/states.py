"""Looking at one path through `Files`."""

import hashlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from dsh_acp.seams.changes import ABSENT, UNKNOWN, State
from dsh_acp.seams.files import Files

MAX_BYTES = 10 * 2**20

Read = Callable[[Path], Awaitable[bytes]]


def blob_name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


async def state_of(files: Files, path: Path, read: Read, keep: Callable[[bytes], str]) -> State:
    try:
        if (entry := await files.stat(path)) is None:
            return ABSENT
        if entry.kind == "link":
            return State("link", content=entry.target)
        if entry.kind == "folder":
            return State("folder", entry.mode)
        if entry.kind == "file" and entry.size <= MAX_BYTES:
            return State("file", entry.mode, keep(await read(path)))
    except OSError:
        pass
    return UNKNOWN
