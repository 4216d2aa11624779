"""An index of every change to a file, by path. Each use first takes in what is new in the logs."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.lib import text
from dsh_acp.lib.change_log import changes_in, content_of
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.seams.changes import FilesChanged, State
from dsh_acp.seams.files import MAX_FILE_BYTES
from dsh_acp.seams.store import Store, Summary

TABLES = """
    create table if not exists logs (id text primary key, workspace blob, updated integer);
    create table if not exists changes (
        workspace blob, path blob, session text, created integer, time integer, seq integer,
        call text, before text, after text
    );
    create index if not exists by_path on changes (workspace, path);
    create index if not exists by_event on changes (session, seq);
"""
SETTLED_MILLISECONDS = 50
MAX_SIBLINGS = 200
NO_FILE, NOT_KEPT = "", "?"


class Version(Struct, frozen=True):
    """One call's change to one file. `before` and `after` name contents."""

    path: bytes
    session: str
    time: int
    seq: int
    call: str
    before: str
    after: str


class Versions:
    def __init__(self, db: Connection, store: Store, copies: SnapshotStore, cwd: Path) -> None:
        self._db, self._store, self._copies = db, store, copies
        self._workspace = hashlib.sha256(os.fsencode(cwd.resolve())).digest()[:8]
        self._sessions = {summary.header.id: summary for summary in _summaries(store, cwd)}
        self._last_read: tuple[str, list[str]] = NO_FILE, []
        self._catch_up()

    def of(self, path: bytes, until: float) -> list[Version]:
        """The latest first. A fork repeats its original's changes, and those count once."""
        found = self._select("workspace = ? and path = ?", self._workspace, path)
        once: dict[tuple[int, int, str], Version] = {}
        for version in found:
            once.setdefault((version.time, version.seq, version.call), version)
        return [version for version in once.values() if version.time <= until]

    def that_made(self, content: str) -> list[Version]:
        return self._select("workspace = ? and after = ?", self._workspace, content)

    def beside(self, version: Version) -> list[Version]:
        """What the same call did to other files that were there before it."""
        condition = "session = ? and seq = ? and path != ? and before != ''"
        return self._select(condition, version.session, version.seq, version.path)[:MAX_SIBLINGS]

    def lines(self, version: Version, blob: str) -> list[str] | None:
        """The lines of a stored content, or None if it was not kept."""
        if blob == NO_FILE:
            return []
        if blob != self._last_read[0]:  # one change usually begins where the one before ended
            state, blobs = State("file", content=blob), self._folder(version.session)
            if (data := content_of(self._copies, blobs, state, MAX_FILE_BYTES)) is None:
                return None
            self._last_read = blob, stripped_lines(data)
        return self._last_read[1]

    def _folder(self, session: str) -> Path:
        return self._store.folder(self._sessions[session].header)

    def _select(self, condition: str, *values: object) -> list[Version]:
        columns, order = ", ".join(Version.__struct_fields__), "time desc, seq desc, created"
        query = f"select {columns} from changes where {condition} order by {order}"
        return [Version(*row) for row in self._db.execute(query, values)]

    def _catch_up(self) -> None:
        query = "select id, updated from logs where workspace = ?"
        known = dict(self._db.execute(query, (self._workspace,)))
        for id in known.keys() - self._sessions.keys():
            forget(self._db, id)
        now = time.time_ns() // 10**6
        for id, summary in self._sessions.items():
            if known.get(id) == summary.updated:
                continue
            if id in known:
                forget(self._db, id)
            with suppress(Failure):  # one damaged log must not hide the others
                insert = "insert into changes values (?, ?, ?, ?, ?, ?, ?, ?, ?)"
                self._db.executemany(insert, self._rows(summary))
            # A second write within one tick of the clock would not show.
            updated = summary.updated if now - summary.updated > SETTLED_MILLISECONDS else None
            self._db.execute("replace into logs values (?, ?, ?)", (id, self._workspace, updated))

    def _rows(self, summary: Summary) -> Iterator[tuple[object, ...]]:
        header = summary.header
        blobs = self._store.folder(header)
        for line in self._store.select(header, FilesChanged.type):
            event = (header.id, header.created, line["time"], line["seq"], line["data"]["call"])
            for change in changes_in(blobs, line["data"]["changes"]):
                before, after = _blob(change.before), _blob(change.after)
                if not change.contested and (before != after or after == NOT_KEPT):
                    yield self._workspace, os.fsencode(change.path), *event, before, after


def stripped_lines(data: bytes) -> list[str]:
    return list(map(str.strip, text.decode(data).split("\n")))


def forget(db: Connection, id: str) -> None:
    db.execute("delete from logs where id = ?", (id,))
    db.execute("delete from changes where session = ?", (id,))


def _blob(state: State) -> str:
    if state.kind == "file":
        return state.content
    return NOT_KEPT if state.kind == "unknown" else NO_FILE


def _summaries(store: Store, cwd: Path) -> Iterator[Summary]:
    summaries, cursor = store.page(cwd, None)
    yield from summaries
    while cursor:
        summaries, cursor = store.page(cwd, cursor)
        yield from summaries
