"""Writing a file so that a reader, a crash or another process never meets half of it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_acp.kernel import Failure


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, sync: bool = True) -> None:
    """Replace a file in one step, keeping its owner and permissions. A new one gets `mode`.

    Without `sync` it is quicker, and a power cut may leave it empty.
    """
    temp = path.with_name(f".dsh-{os.urandom(6).hex()}")
    try:
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            with suppress(FileNotFoundError):
                old = path.stat()
                with suppress(PermissionError):  # only root may give a file away
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temp.replace(path)
    except BaseException:
        temp.unlink(missing_ok=True)
        raise


def save(path: Path, data: bytes, *, sync: bool = True) -> None:
    """Write one of the agent's own files, which only the user may read. Raises `Failure`."""
    with _writing(path):
        real = path.resolve()  # it may be a link into a repository of dotfiles
        with suppress(FileNotFoundError):
            real.chmod(0o600)
        write_atomically(real, data, mode=0o600, sync=sync)


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Keep other processes out while a file is read, changed and saved."""
    import fcntl  # Windows has none, and must get as far as the advice to use WSL

    with _writing(lock), open(lock, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None
