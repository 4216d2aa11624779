"""Logs as JSON Lines: `sessions/<workspace>/<id>.jsonl`, with a folder `<id>` beside each.

A line counts once its newline is written. The writer holds an OS lock on the file, which the
system releases however the process ends.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from dsh_acp.kernel import Context
from dsh_acp.lib.storage import write_atomically
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import Titled
from dsh_acp.seams.store import FORMAT, Header, Journal, NoSuchSession, Store, StoreError, Summary
from dsh_plugins.sessions.jsonl.marks import Marks

if TYPE_CHECKING:
    from dsh_plugins.sessions.jsonl.catalogue import Catalogue

needs = (Home,)
provides = (Store,)

TITLE_WITHIN_LINES = 500


class FileJournal(Journal):
    def __init__(self, path: Path, marks: Marks) -> None:
        self._path = path
        self._entry_is_synced = False
        self._fd = self._mark = -1
        try:
            self._fd = os.open(path, os.O_WRONLY | os.O_APPEND)
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._mark = marks.hold(path)
        except OSError as error:
            self.close()
            if not isinstance(error, BlockingIOError):
                raise
            raise StoreError(
                f"Session {path.stem} is open in another window or process. Close it there first."
            ) from None

    def append(self, lines: Sequence[Json]) -> None:
        data = b"".join(encode(line) + b"\n" for line in lines)
        written = 0
        with _explained(self._path):
            try:
                while written < len(data):
                    written += os.write(self._fd, data[written:])
            except OSError:
                os.ftruncate(self._fd, os.fstat(self._fd).st_size - written)
                raise

    def sync(self) -> None:
        with _explained(self._path):
            os.fsync(self._fd)
            if not self._entry_is_synced:
                folder = os.open(self._path.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
                self._entry_is_synced = True

    def close(self) -> None:
        for descriptor in (self._fd, self._mark):
            if descriptor >= 0:
                os.close(descriptor)
        self._fd = self._mark = -1


class JsonlStore(Store):
    def __init__(self, root: Path) -> None:
        self._root, self._marks = root, Marks(root.parent / "writing")
        self._workspaces: dict[str, Path] = {}

    @cached_property
    def _catalogue(self) -> "Catalogue":
        from dsh_plugins.sessions.jsonl.catalogue import Catalogue

        return Catalogue(self._root, self._marks)

    def create(self, header: Header) -> Journal:
        path = self.folder(header).with_suffix(".jsonl")
        with _explained(path):
            for folder in (self._root, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder_time = path.parent.stat().st_mtime_ns
            self.folder(header).mkdir(mode=0o700, exist_ok=True)
            # A log appears with its header or not at all.
            write_atomically(path, encode(header) + b"\n", mode=0o600, sync=False)
            journal = FileJournal(path, self._marks)
        with suppress(OSError):
            self._marks.note_creation(path, folder_time)
        return journal

    def claim(self, id: str) -> tuple[Header, list[Json], Journal]:
        path = self._find(id)
        with _explained(path):
            journal = FileJournal(path, self._marks)
            try:
                data = path.read_bytes()
                header, lines = _parse(path, data)
                if torn := data[data.rfind(b"\n") + 1 :]:
                    path.with_suffix("").mkdir(mode=0o700, exist_ok=True)
                    with (path.with_suffix("") / "torn").open("ab") as aside:
                        aside.write(torn + b"\n")
                    os.truncate(path, len(data) - len(torn))
            except BaseException:
                journal.close()
                raise
        return header, lines, journal

    def is_claimed(self, header: Header) -> bool:
        # Trying the log's own lock could turn away a writer that came at the same moment.
        return self._marks.is_held(self.folder(header).with_suffix(".jsonl"))

    def read(self, id: str) -> tuple[Header, list[Json]]:
        path = self._find(id)
        with _explained(path):
            return _parse(path, path.read_bytes())

    def select(self, header: Header, type: str) -> list[Json]:
        path = self.folder(header).with_suffix(".jsonl")
        with _explained(path):
            data = path.read_bytes()
        lines = []
        for found in re.finditer(re.escape(f'"type":"{type}"').encode() + rb".*\n", data):
            with suppress(ValueError):
                lines.append(json.loads(data[data.rfind(b"\n", 0, found.start()) : found.end()]))
        return [line for line in lines if line.get("type") == type]

    def follow(self, id: str) -> Iterator[list[Json]]:
        path, offset, count = self._find(id), 0, 0
        while True:
            if not path.exists():
                raise NoSuchSession(id)
            with _explained(path), path.open("rb") as file:
                head = file.readline()
                offset = offset or len(head)
                file.seek(offset)
                data = file.read()
            lines = _parse(path, head + data, skipped=count)[1]
            offset, count = offset + data.rfind(b"\n") + 1, count + len(lines)
            yield lines

    def page(self, cwd: Path | None, cursor: str | None) -> tuple[list[Summary], str | None]:
        return self._catalogue.page(_workspace_name(cwd) if cwd else None, cursor)

    def summary(self, id: str) -> Summary:
        if summary := summarise(self._find(id)):
            return summary
        raise NoSuchSession(id)

    def delete(self, id: str) -> None:
        path = self._find(id)
        with _explained(path):
            journal = FileJournal(path, self._marks)
            try:
                shutil.rmtree(path.with_suffix(""), ignore_errors=True)
                path.unlink()
                self._marks.remove(path)
            finally:
                journal.close()
        self._catalogue.forget(path.parent.name, id)

    def move(self, header: Header, cwd: Path) -> None:
        moved = msgspec.structs.replace(header, cwd=str(cwd))
        old, folder = self._find(header.id), self.folder(moved)
        new = folder.with_suffix(".jsonl")
        with _explained(old), closing(FileJournal(old, self._marks)):
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            if old.with_suffix("").is_dir():
                old.with_suffix("").rename(folder)
            write_atomically(
                new, encode(moved) + b"\n" + old.read_bytes().partition(b"\n")[2], mode=0o600
            )
            if old != new:
                shutil.copystat(old, new)
                old.unlink()
                self._marks.remove(old)

    def folder(self, header: Header) -> Path:
        if header.cwd not in self._workspaces:
            self._workspaces[header.cwd] = self._root / _workspace_name(Path(header.cwd))
        return self._workspaces[header.cwd] / header.id

    def _find(self, id: str) -> Path:
        if re.fullmatch(r"[\w-]{1,100}", id):
            with suppress(FileNotFoundError, NotADirectoryError):
                for folder in os.listdir(self._root):
                    path = f"{self._root}/{folder}/{id}.jsonl"
                    if os.path.exists(path):
                        return Path(path)
        raise NoSuchSession(id)


def _workspace_name(cwd: Path) -> str:
    real = cwd.resolve()
    readable = re.sub(r"[^A-Za-z0-9-]", "_", real.name)[:40]
    return f"{readable}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:12]}"


def _parse(path: Path, data: bytes, skipped: int = 0) -> tuple[Header, list[Json]]:
    """`skipped` is how many lines after the header are left out of `data`."""
    lines: list[Json] = []
    try:
        for text in data.split(b"\n")[:-1]:
            line = msgspec.json.decode(text, type=Json)
            if not lines and line["version"] > FORMAT:
                raise StoreError(
                    f"{path} is in format version {line['version']}, and this dsh-acp reads up to "
                    f"version {FORMAT}. Upgrade dsh-acp to open it."
                )
            if not lines:
                header = msgspec.convert(line, Header)
            elif line["seq"] != skipped + len(lines) - 1:
                raise ValueError("its number is out of sequence")
            lines.append(line)
        if not lines:
            raise ValueError("the header is missing")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise StoreError(
            f"{path} is damaged at line {skipped + len(lines) + 1}: {error}. "
            "The file was left as it is. Fix that line, or cut the file off before it."
        ) from None
    return header, lines[1:]


def summarise(path: Path) -> Summary | None:
    marker = f'"type":"{Titled.type}"'.encode()
    with suppress(OSError, ValueError, KeyError), path.open("rb") as file:
        header = msgspec.json.decode(file.readline(), type=Header)
        titles = (line for line in islice(file, TITLE_WITHIN_LINES) if marker in line[:80])
        line = next(titles, b"")
        title = json.loads(line)["data"]["title"] if line.endswith(b"\n") else ""
        updated = os.fstat(file.fileno()).st_mtime_ns // 1_000_000
        return Summary(header, title, updated)
    return None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot use the session log {path}: {error.strerror}. "
            "Free some space or fix the folder's permissions, then try again."
        ) from None


def apply(ctx: Context) -> None:
    ctx.provide(Store, JsonlStore(ctx[Home].data / "sessions"))
