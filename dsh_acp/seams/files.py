"""The workspace's files, wherever they are. Paths are absolute; trouble is an `OSError`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

MAX_FILE_BYTES = 64 * 2**20


class Entry(Struct, frozen=True):
    kind: Literal["file", "folder", "link", "other"]
    size: int
    mode: int
    """The permission bits."""
    target: str = ""
    """What a link points to."""


class Files(Protocol):
    async def read(self, path: Path) -> bytes:
        """A regular file of at most `MAX_FILE_BYTES`."""

    async def read_saved(self, path: Path) -> bytes:
        """Like `read`, but no editor is asked for its unsaved text."""
        return await self.read(path)

    async def write(self, path: Path, data: bytes) -> None:
        """Replace or create a file and its folders, through symlinks, keeping mode and links."""

    async def write_saved(self, path: Path, data: bytes) -> None:
        """Like `write`, but past any editor, which might format the text."""
        await self.write(path, data)

    async def stat(self, path: Path) -> Entry | None:
        """What is at the path, without following a link at its end."""

    async def resolve(self, path: Path) -> Path:
        """The path without symlinks and `..`. It need not exist."""

    async def resolve_all(self, paths: Sequence[Path]) -> list[Path]:
        """For files that are far away, this is one question in place of many."""
        return [await self.resolve(path) for path in paths]

    async def names(self, folder: Path) -> list[str]:
        """What is in a folder, sorted. The name of a folder ends in a slash."""

    async def remove(self, path: Path) -> None:
        """Remove a file, a link or an empty folder."""

    async def link(self, path: Path, target: str) -> None: ...

    async def chmod(self, path: Path, mode: int) -> None: ...
