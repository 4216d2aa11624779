"""The files of a target."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from dsh_acp.seams.files import MAX_FILE_BYTES, Entry, Files
from dsh_plugins.remote.targets.connection import TargetShell

_ERRNOS = {os.strerror(code): code for code in errno.errorcode} | {
    "Not a regular file": errno.EINVAL
}


class RemoteFiles(Files):
    def __init__(self, connection: TargetShell) -> None:
        self._connection = connection

    async def read(self, path: Path) -> bytes:
        _, content = await self.fetch(path)
        if isinstance(content, OSError):
            raise content
        return content

    async def fetch(self, path: Path) -> tuple[Path, bytes | OSError]:
        """What `resolve` and `read` would give, for one round trip."""
        status, output = await self._connection.ask("get", path, MAX_FILE_BYTES)
        real, _, content = output.partition(b"\0")
        return Path(os.fsdecode(real)), _error(content, path) if status else content

    async def write(self, path: Path, data: bytes) -> None:
        await self._ask("put", path, len(data), data=data)

    async def stat(self, path: Path) -> Entry | None:
        listing, _, target = (await self._ask("describe", path)).partition(b"\0")
        if not listing:
            return None
        flags, _, _, _, size = os.fsdecode(listing).split()[:5]
        length, mode = int(size) if size.isdecimal() else 0, _mode(flags[1:10])
        if flags[0] == "l":
            return Entry("link", length, mode, os.fsdecode(target.removesuffix(b"\n")))
        if flags[0] == "d":
            return Entry("folder", length, mode)
        return Entry("file" if flags[0] == "-" else "other", length, mode)

    async def resolve(self, path: Path) -> Path:
        return (await self.resolve_all([path]))[0]

    async def resolve_all(self, paths: Sequence[Path]) -> list[Path]:
        return list(map(Path, _words(await self._ask("resolve", *paths)))) if paths else []

    async def names(self, folder: Path) -> list[str]:
        return sorted(_words(await self._ask("names", folder)))

    async def remove(self, path: Path) -> None:
        await self._ask("remove", path)

    async def link(self, path: Path, target: str) -> None:
        await self._ask("symlink", path, target)

    async def chmod(self, path: Path, mode: int) -> None:
        await self._ask("set_mode", path, f"{mode:05o}")

    async def _ask(self, function: str, *arguments: object, data: bytes = b"") -> bytes:
        status, output = await self._connection.ask(function, *arguments, data=data)
        if status:
            raise _error(output, arguments[0])
        return output


def _error(output: bytes, path: object) -> OSError:
    """A utility's complaint ends in the C library's words for the error."""
    said = output[-500:].decode(errors="replace").strip() or "It could not be done"
    reason = said.rpartition(": ")[2]
    code = _ERRNOS.get(reason)
    return OSError(code or errno.EIO, reason if code else said, str(path))


def _words(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _mode(letters: str) -> int:
    """The mode bits of a text such as `rwxr-sr-T`."""
    plain = sum(0o400 >> n for n, letter in enumerate(letters) if letter not in "-ST")
    return plain | sum(0o4000 >> n for n, letter in enumerate(letters[2::3]) if letter in "sStT")
