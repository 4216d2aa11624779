"""The copies of one workspace's files, which its sessions and all agent processes share.

A content is named by its SHA-256. Small ones are rows of one SQLite file, which is far faster than
a file each. The folder holds secrets, so it is in no session's readable folder.
"""

import errno
import fcntl
import os
import shutil
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import sqlite3

MAX_ROW_BYTES = 2**18
CHUNK_BYTES = 2**20
TABLES = """
    create table if not exists contents (
        name text primary key, size integer, used integer, is_output integer
    ) without rowid;
    create table if not exists bytes (name text primary key, data blob);
    create table if not exists agreed (path blob primary key);
"""
NOTE = """
    insert into contents values (?, ?, ?, ?) on conflict do
    update set used = excluded.used, is_output = min(is_output, excluded.is_output)
"""


def short_hash(path: str | Path) -> str:
    return sha256(os.fsencode(path)).hexdigest()[:16]


def size_of(folder: Path) -> int:
    """The bytes that deleting a folder would free. A file that has another name frees none."""
    total, folders = 0, [(str(folder), "")]
    for name, original in folders:
        original = original or _repository_kept_in(name)
        # Most files of a store are links to git's objects, which the two listings show at once.
        linked = {(each.name, each.inode()) for each in _entries(original)} if original else set()
        for entry in _entries(name):
            if entry.is_dir(follow_symlinks=False):
                folders.append((entry.path, original and f"{original}/{entry.name}"))
            elif (entry.name, entry.inode()) not in linked:
                with suppress(OSError):
                    info = entry.stat(follow_symlinks=False)
                    total += info.st_size if info.st_nlink == 1 else 0
    return total


def _repository_kept_in(folder: str) -> str:
    """The git folder whose objects are linked in `folder`, which is then a store's `git/NAME`."""
    with suppress(OSError):
        if os.path.dirname(folder).endswith("/git"):
            return os.fsdecode(Path(folder, "source").read_bytes())
    return ""


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def is_locked(path: Path) -> bool:
    """Whether some process holds a lock on the file, and so still lives."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def connect(path: Path, tables: str) -> "sqlite3.Connection":
    """Open a database that several processes write. A power cut loses at most its last writes."""
    import sqlite3

    path.touch(0o600)
    db = sqlite3.connect(path, timeout=60, check_same_thread=False)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # SQLite does not wait for a change of the journal's mode
        db.executescript(
            "pragma synchronous = off; pragma auto_vacuum = full; pragma journal_mode = wal;"
            f"begin; {tables} commit; pragma synchronous = normal; pragma secure_delete = fast;"
        )
    return db


class SnapshotStore:
    """The copies of a workspace's files, by content. Any thread may use it.

    A failure is an `OSError`, and only writing creates the store's folder.
    """

    def __init__(self, folder: Path, workspace: str) -> None:
        self.folder, self.workspace = folder, workspace
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._in_use: int | None = None
        self._one_thread = threading.RLock()

    @classmethod
    def of(cls, data: Path, workspace: str) -> Self:
        return cls(data / "snapshots" / short_hash(workspace), workspace)

    @property
    def exists(self) -> bool:
        return os.path.exists(f"{self.folder}/contents.db")

    def open(self) -> None:
        with self._transaction():
            pass

    def close(self) -> None:
        with self._one_thread:
            if self._db:
                self._db.close()
            if self._in_use is not None:
                os.close(self._in_use)
            self._db = self._in_use = None

    def add(self, data: bytes) -> str:
        return self.add_all([(data, False)])[0]

    def add_all(self, contents: Sequence[tuple[bytes, bool]]) -> list[str]:
        """Store contents, and return their hashes.

        The flag marks ignored output, which expires first.
        """
        names, now = [sha256(data).hexdigest() for data, _ in contents], int(time.time())
        with self._transaction() as db:
            for name, (data, is_output) in zip(names, contents, strict=True):
                if len(data) <= MAX_ROW_BYTES:
                    db.execute("insert or ignore into bytes values (?, ?)", (name, data))
                elif not self._file(name).exists():
                    self._write([data])
                db.execute(NOTE, (name, len(data), now, is_output))
        return names

    def add_stream(self, stream: IO[bytes], size: int, is_output: bool = False) -> str:
        """Add the next `size` bytes, without holding them all in memory."""
        if size <= MAX_ROW_BYTES:
            return self.add_all([(stream.read(size), is_output)])[0]
        self.open()
        starts = range(0, size, CHUNK_BYTES)
        name = self._write(stream.read(min(CHUNK_BYTES, size - start)) for start in starts)
        with self._transaction() as db:
            db.execute(NOTE, (name, size, int(time.time()), is_output))
        return name

    def size(self, name: str) -> int | None:
        """The size of a content, or None if the store does not have it."""
        rows = self._select("select size from contents where name = ?", name)
        return rows[0][0] if rows else None

    def read(self, name: str) -> bytes | None:
        if rows := self._select("select data from bytes where name = ?", name):
            return bytes(rows[0][0])
        try:
            return self._file(name).read_bytes()
        except FileNotFoundError:
            return None

    def listing(self) -> list[tuple[str, int, int, bool]]:
        """Each content's name, size, time of last use, and whether it is output."""
        return self._select("select name, size, used, is_output from contents")

    def total(self, *, is_output: bool) -> int:
        rows = self._select("select total(size) from contents where is_output = ?", is_output)
        return int(rows[0][0]) if rows else 0

    def renew(self, names: Iterable[str]) -> None:
        """Count their age from now."""
        now = int(time.time())
        with self._transaction() as db:
            db.executemany("update contents set used = ? where name = ?", ((now, n) for n in names))

    def protect(self, names: Iterable[str]) -> None:
        """Keep these contents as long as copies of the user's own files are kept."""
        query, now = "update contents set used = ?, is_output = 0 where name = ?", int(time.time())
        with self._transaction() as db:
            db.executemany(query, ((now, name) for name in names))

    def remove(self, names: Collection[str]) -> None:
        with self._transaction() as db:
            for name in names:
                db.execute("delete from contents where name = ?", (name,))
                if not db.execute("delete from bytes where name = ?", (name,)).rowcount:
                    self._file(name).unlink(missing_ok=True)
        with self._transaction() as db:
            db.execute("pragma wal_checkpoint(truncate)")

    def agreed(self) -> set[str]:
        """The places of which the user has accepted that there is no copy."""
        return {os.fsdecode(path) for (path,) in self._select("select path from agreed")}

    def agree(self, paths: Iterable[str]) -> None:
        with self._transaction() as db:
            db.executemany("replace into agreed values (?)", ([os.fsencode(p)] for p in paths))

    def absorb(self, other: Self) -> None:
        """Take over all of another store's contents."""
        with self._transaction() as db:
            for file in (other.folder / "files").iterdir():
                file.replace(self._file(file.name))
            db.execute("attach ? as other", (os.fsencode(other.folder / "contents.db"),))
            for table in ("bytes", "contents"):
                db.execute(f"insert or ignore into {table} select * from other.{table}")
        self.close()  # which detaches it

    def objects_of(self, git_dir: str) -> Path:
        """Where the files of a repository's `objects` and `lfs` have a second name."""
        return self.folder / "git" / short_hash(git_dir)

    def _file(self, name: str) -> Path:
        return self.folder / "files" / name

    def _write(self, chunks: Iterable[bytes]) -> str:
        temp_file, digest = self._file(f"draft-{os.urandom(6).hex()}"), sha256()
        try:
            with temp_file.open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            temp_file.replace(self._file(digest.hexdigest()))
        finally:
            temp_file.unlink(missing_ok=True)
        return digest.hexdigest()

    def _select(self, query: str, *values: object) -> list[Any]:
        if not self.exists:
            return []
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> "Iterator[sqlite3.Connection]":
        import sqlite3

        with self._one_thread:
            try:
                # The user may delete it at any time, and another process then makes a new one.
                if self._db is None or self._inode != self._present_inode():
                    self.close()
                    self._db = self._create()
                    self._inode = self._present_inode()
                with self._db:
                    yield self._db
            except sqlite3.Error as error:
                # SQLite has several wordings for a full disk.
                is_full = shutil.disk_usage(self.folder).free < CHUNK_BYTES
                reason = os.strerror(errno.ENOSPC) if is_full else str(error)
                raise OSError(
                    errno.ENOSPC if is_full else errno.EIO, reason, str(self.folder)
                ) from error

    def _present_inode(self) -> int | None:
        try:
            return os.stat(f"{self.folder}/contents.db").st_ino
        except FileNotFoundError:
            return None

    def _create(self) -> "sqlite3.Connection":
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "files").mkdir(mode=0o700, parents=True, exist_ok=True)
        self._in_use = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._in_use, fcntl.LOCK_SH)  # against deletion
        if not (self.folder / "workspace").exists():
            (self.folder / "workspace").write_bytes(os.fsencode(self.workspace))
        return connect(self.folder / "contents.db", TABLES)
