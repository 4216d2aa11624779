"""The workspace's files, wherever they are. Paths are absolute; trouble is an `OSError`."""

import difflib
import unicodedata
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

    async def unsaved(self) -> list[Path]:
        """The files that had unsaved text when they were last read. No editor is asked."""
        return []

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
        """Resolve many paths. On a remote target, this is one round trip in place of many."""
        return [await self.resolve(path) for path in paths]

    async def names(self, folder: Path) -> list[str]:
        """What is in a folder, sorted. The name of a folder ends in a slash."""

    async def remove(self, path: Path) -> None:
        """Remove a file, a link or an empty folder."""

    async def link(self, path: Path, target: str) -> None: ...

    async def chmod(self, path: Path, mode: int) -> None: ...


async def not_found(files: Files, path: Path) -> str:
    """The words for a path that does not exist, with the name that was probably meant."""
    message = f"No such file or directory: {path}"
    try:
        near = Path(path.anchor)
        for part in path.parts[1:]:
            near /= part if await files.stat(near / part) else _near(part, await files.names(near))
    except (OSError, LookupError):
        return message
    if near == path:
        return message
    if _folded(str(near)) == _folded(str(path)) and not str(near).isascii():
        return f"{message}. Did you mean {near}? With escapes, that is {str(near)!a}."
    return f"{message}. Did you mean {near}?"


def _near(name: str, names: list[str]) -> str:
    known = {_folded(other.rstrip("/")): other for other in names[:5000]}
    return known[difflib.get_close_matches(_folded(name), known, n=1, cutoff=0.65)[0]]


def _folded(name: str) -> str:
    """The same for names that look the same: macOS decomposes accents, and has a narrow space."""
    return unicodedata.normalize("NFKC", name).casefold()
