"""What a scanner knows, as a file to which each scan appends what it learnt.

It has three readers. The next scanner need not read unchanged files again. After a kill, it tells
how the folder was when the command began. And expiry spares the contents that it names.
"""

import fcntl
import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_acp.lib.snapshot_store import is_locked, short_hash
from dsh_plugins.changes.record.scanner.messages import Bookmark
from dsh_plugins.changes.record.scanner.pending import pending_in
from dsh_plugins.changes.record.scanner.repository import Histories
from dsh_plugins.changes.record.scanner.tree import Entry

LENGTH_BYTES = 8


class Frame(Struct, array_like=True):
    """Names are bytes and JSON here, because they need not be valid Unicode."""

    paths: bytes
    entries: list[Entry | None]
    histories: str | None


class Manifest:
    def __init__(self, store: Path, root: Path) -> None:
        self._folder, self._prefix = store / "manifests", short_hash(root)
        self._folder.mkdir(exist_ok=True)
        self._path = self._folder / f"{self._prefix}-{os.urandom(6).hex()}"
        self._file = self._path.open("xb")
        fcntl.flock(self._file, fcntl.LOCK_SH)  # it shows that its scanner lives
        self._histories: Histories = {}

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def append(
        self, paths: Collection[str], entries: Mapping[str, Entry], histories: Histories
    ) -> Bookmark:
        is_new, self._histories = histories != self._histories, histories
        if paths or is_new:
            told = json.dumps(msgspec.to_builtins(histories)) if is_new else None
            frame = Frame(os.fsencode("\0".join(paths)), list(map(entries.get, paths)), told)
            data = msgspec.msgpack.encode(frame)
            self._file.write(len(data).to_bytes(LENGTH_BYTES) + data)
            self._file.flush()
        return Bookmark(self._path.name, self._file.tell())

    def inherit(self) -> dict[str, Entry]:
        """The entries of the folder's latest other manifest."""
        with suppress(OSError):  # another scanner may be deleting them
            if others := [path for path in self._others() if path.stat().st_size]:
                return read(max(others, key=os.path.getmtime))[0]
        return {}

    def drop_the_dead(self) -> None:
        needed = {note.bookmark.manifest for _, note in pending_in(self._folder.parent)}
        for path in self._others():
            if path.name not in needed and not is_locked(path):
                path.unlink(missing_ok=True)

    def _others(self) -> set[Path]:
        return set(self._folder.glob(f"{self._prefix}-*")) - {self._path}


def read(path: Path, end: int = -1) -> tuple[dict[str, Entry], Histories]:
    """The state at an offset, or at the last whole frame."""
    with path.open("rb") as file:
        data = memoryview(file.read(end))
    entries: dict[str, Entry | None] = {}
    histories = "{}"
    with suppress(msgspec.DecodeError):
        while data:
            length = LENGTH_BYTES + int.from_bytes(data[:LENGTH_BYTES])
            frame = msgspec.msgpack.decode(data[LENGTH_BYTES:length], type=Frame)
            entries.update(zip(os.fsdecode(frame.paths).split("\0"), frame.entries, strict=False))
            histories, data = frame.histories or histories, data[length:]
    if end >= 0 and (data or path.stat().st_size < end):
        raise OSError(f"{path} was cut short")
    present = {name: entry for name, entry in entries.items() if entry}
    return present, msgspec.convert(json.loads(histories), Histories)
