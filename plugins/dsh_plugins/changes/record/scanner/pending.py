"""A session's note that a command is running. One that is left over tells of a kill."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_acp.lib.snapshot_store import short_hash
from dsh_plugins.changes.record.scanner.messages import Bookmark


class Pending(Struct, frozen=True):
    root: str
    bookmark: Bookmark
    """All that changed before it has been logged."""
    call: str
    time: int

    def save(self, store: Path, session: str) -> None:
        temp_file = store / "pending" / f"draft-{session}"
        temp_file.parent.mkdir(exist_ok=True)
        temp_file.write_text(json.dumps(msgspec.to_builtins(self)))
        temp_file.replace(self._path(store, session))

    def remove(self, store: Path, session: str) -> None:
        self._path(store, session).unlink(missing_ok=True)

    def _path(self, store: Path, session: str) -> Path:
        return store / "pending" / f"{session}.{short_hash(self.root)}"


def pending_in(store: Path, session: str = "*") -> Iterator[tuple[Path, Pending]]:
    for path in store.glob(f"pending/{session}.*"):
        with suppress(OSError, ValueError):
            yield path, msgspec.convert(json.loads(path.read_bytes()), Pending)
