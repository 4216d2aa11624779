"""Another log store: every session in one SQLite file.

[plugins.store]
use = "sqlite_store.py"
"""

import fcntl
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import msgspec

from dsh_acp.kernel import Context
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.store import Header, Journal, NoSuchSession, Store, StoreError, Summary

needs = (Home,)
provides = (Store,)

TABLES = """
    pragma journal_mode = wal;
    create table if not exists sessions (id primary key, cwd, parent, header, title, updated);
    create table if not exists lines (id, seq, line, primary key (id, seq));
"""
PAGE = """
    select header, title, updated from sessions where parent is null and cwd = coalesce(?, cwd)
    order by updated desc limit 51 offset ?
"""


class SqliteJournal(Journal):
    def __init__(self, db: sqlite3.Connection, id: str, folder: Path) -> None:
        self._db, self._id = db, id
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = (folder / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StoreError(f"Session {id} is open in another window or process.") from None

    def append(self, lines: Sequence[Json]) -> None:
        rows = [(self._id, line["seq"], encode(line)) for line in lines]
        titles = [line["data"]["title"] for line in lines if line["type"] == "session/title"]
        title = titles[-1].encode(errors="replace").decode() if titles else None
        try:
            with self._db:
                self._db.executemany("insert into lines values (?, ?, ?)", rows)
                change = "update sessions set updated = ?, title = coalesce(?, title) where id = ?"
                self._db.execute(change, (time.time_ns() // 1_000_000, title, self._id))
        except sqlite3.Error as error:
            raise StoreError(f"Cannot write the session log: {error}.") from None

    def sync(self) -> None:
        """SQLite has synced each commit already."""

    def close(self) -> None:
        self._lock.close()


class SqliteStore(Store):
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._root = ctx, ctx[Home].data

    @cached_property
    def _db(self) -> sqlite3.Connection:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._root / "sessions.db"
        path.touch(0o600)
        db = sqlite3.connect(path, check_same_thread=False)
        self._ctx.effect(db.close)
        db.executescript(TABLES)
        return db

    def create(self, header: Header) -> Journal:
        row = header.id, header.cwd, header.parent, encode(header), header.created
        with self._db:
            self._db.execute("insert into sessions values (?, ?, ?, ?, '', ?)", row)
        return SqliteJournal(self._db, header.id, self.folder(header))

    def claim(self, id: str) -> tuple[Header, list[Json], Journal]:
        journal = SqliteJournal(self._db, id, self.folder(self._header(id)))
        return *self.read(id), journal

    def read(self, id: str) -> tuple[Header, list[Json]]:
        lines = self._db.execute("select line from lines where id = ? order by seq", (id,))
        return self._header(id), [json.loads(line) for (line,) in lines]

    def follow(self, id: str) -> Iterator[list[Json]]:
        query, count = "select line from lines where id = ? and seq >= ? order by seq", 0
        while self._header(id):
            lines = [json.loads(line) for (line,) in self._db.execute(query, (id, count))]
            count += len(lines)
            yield lines

    def page(self, cwd: Path | None, cursor: str | None) -> tuple[list[Summary], str | None]:
        skip = int(cursor or 0)
        rows = self._db.execute(PAGE, (cwd and os.path.realpath(cwd), skip)).fetchall()
        found = [Summary(msgspec.json.decode(row[0], type=Header), *row[1:]) for row in rows]
        return found[:50], str(skip + 50) if len(found) > 50 else None

    def summary(self, id: str) -> Summary:
        row = self._db.execute("select title, updated from sessions where id = ?", (id,)).fetchone()
        return Summary(self._header(id), *row)

    def delete(self, id: str) -> None:
        folder = self.folder(self._header(id))
        with closing(SqliteJournal(self._db, id, folder)), self._db:
            self._db.execute("delete from lines where id = ?", (id,))
            self._db.execute("delete from sessions where id = ?", (id,))
            shutil.rmtree(folder)

    def folder(self, header: Header) -> Path:
        return self._root / "sessions" / "files" / header.id

    def _header(self, id: str) -> Header:
        row = self._db.execute("select header from sessions where id = ?", (id,)).fetchone()
        if row is None:
            raise NoSuchSession(id)
        return msgspec.json.decode(row[0], type=Header)


def apply(ctx: Context) -> None:
    ctx.provide(Store, SqliteStore(ctx))
