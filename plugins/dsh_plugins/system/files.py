"""The files of this machine."""

import errno
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib.real_paths import RealPaths
from dsh_acp.lib.storage import write_atomically
from dsh_acp.seams.files import MAX_FILE_BYTES, Entry, Files

provides = (Files,)


class LocalFiles(Files):
    async def read(self, path: Path) -> bytes:
        return await run_sync(_read, path)

    async def write(self, path: Path, data: bytes) -> None:
        await run_sync(_write, Path(os.path.realpath(path)), data)

    async def stat(self, path: Path) -> Entry | None:
        try:
            info = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        size, mode = info.st_size, stat.S_IMODE(info.st_mode)
        if stat.S_ISLNK(info.st_mode):
            return Entry("link", size, mode, os.readlink(path))
        if stat.S_ISDIR(info.st_mode):
            return Entry("folder", size, mode)
        return Entry("file" if stat.S_ISREG(info.st_mode) else "other", size, mode)

    async def resolve(self, path: Path) -> Path:
        return Path(os.path.realpath(path))

    async def resolve_all(self, paths: Sequence[Path]) -> list[Path]:
        return list(map(RealPaths().of, paths))

    async def names(self, folder: Path) -> list[str]:
        with os.scandir(folder) as entries:
            return sorted(f"{e.name}/" if os.path.isdir(e) else e.name for e in entries)

    async def remove(self, path: Path) -> None:
        (os.rmdir if path.is_dir() and not path.is_symlink() else os.unlink)(path)

    async def link(self, path: Path, target: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)

    async def chmod(self, path: Path, mode: int) -> None:
        path.chmod(mode)


def _read(path: Path) -> bytes:
    info = path.stat()
    if not stat.S_ISREG(info.st_mode) and not stat.S_ISDIR(info.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    if info.st_size > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"Larger than {MAX_FILE_BYTES >> 20} MB", str(path))
    return path.read_bytes()


def _write(path: Path, data: bytes) -> None:
    old = path.stat() if path.exists() else None
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    if old and old.st_nlink > 1:
        _overwrite(path, data)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)


def _overwrite(path: Path, data: bytes) -> None:
    """A rename would cut the file off from its other hard links, so write it in place."""
    size = path.stat().st_size
    try:
        # Growing first means that a full disk fails before any old byte is touched.
        with path.open("ab") as end:
            end.write(data[size:])
    except OSError:
        os.truncate(path, size)  # only now, since closing writes what was still buffered
        raise
    with path.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))
        os.fsync(file.fileno())


def apply(ctx: Context) -> None:
    ctx.provide(Files, LocalFiles())
