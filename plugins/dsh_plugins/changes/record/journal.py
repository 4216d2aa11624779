"""Who is writing where: the edits and commands of all sessions, in all of the user's processes.

An activity is entered before it begins, so whoever sees its changes also finds it here.
"""

import fcntl
import json
import logging
import os
import sqlite3
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct

from dsh_acp.lib.snapshot_store import connect, is_locked
from dsh_plugins.changes.record.scanner.messages import FOLDER, Signature

KEPT_NANOSECONDS = 30 * 24 * 3600 * 10**9
STILL_RUNNING = 2**63 - 1
TABLES = """
    create table if not exists activities (
        session text, kind text, root blob, begun integer, ended integer, paths text
    );
    create index if not exists by_end on activities (ended);
"""

Paths = Mapping[str, tuple[Signature, Signature]]
"""Absolute paths, each as it was before and after."""

log = logging.getLogger(__name__)


class Activity(Struct, frozen=True):
    kind: Literal["edit", "command"]
    begun: int
    has_ended: bool
    paths: Paths
    """An edit names them as it begins, and a command as it ends."""


class Journal:
    """A record, shared by all sessions, of who was writing when.

    It never stops a call. If it cannot be read, no change is claimed as a command's own.
    """

    def __init__(self, data: Path, session: str) -> None:
        self._path, self._session = data / "index" / "journal.db", session
        self._db: sqlite3.Connection | None = None
        self._sign_of_life: IO[str] | None = None

    def begin(self, kind: Literal["edit", "command"], root: Path, paths: Paths) -> int | None:
        row = (self._session, kind, os.fsencode(root), time.time_ns(), STILL_RUNNING)
        query = "insert into activities values (?, ?, ?, ?, ?, ?)"
        return self._write(query, *row, json.dumps(paths))

    def end(self, row: int | None, paths: Paths) -> None:
        query = "update activities set ended = ?, paths = ? where rowid = ? and session = ?"
        self._write(query, time.time_ns(), json.dumps(paths), row, self._session)

    def of_others(self, root: Path, since: int) -> list[Activity]:
        """What other sessions may have done in a folder from that time on, oldest first."""
        query = "select * from activities where ended >= ? and session != ? order by begun"
        try:
            rows = self._connect().execute(query, (since, self._session)).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._drop(error)
            return [Activity("command", since, False, {})]
        activities = []
        for session, kind, folder, begun, ended, paths in rows:
            theirs, has_ended = Path(os.fsdecode(folder)), ended != STILL_RUNNING
            is_near = kind == "edit" or theirs.is_relative_to(root) or root.is_relative_to(theirs)
            if is_near and (has_ended or begun >= since or is_locked(self._sign_of(session))):
                named = msgspec.convert(json.loads(paths), Paths)
                activities.append(Activity(kind, begun, has_ended, named))
        return activities

    def forget_the_past(self) -> None:
        """Delete old entries, and those that this session left unfinished when it was killed."""
        query = "delete from activities where ended < ? or (ended = ? and session = ?)"
        self._write(query, time.time_ns() - KEPT_NANOSECONDS, STILL_RUNNING, self._session)

    def forget_the_session(self) -> None:
        if self._path.exists():
            self._write("delete from activities where session = ?", self._session)

    def close(self) -> None:
        if self._sign_of_life:
            self._sign_of(self._session).unlink(missing_ok=True)
            self._sign_of_life.close()
            self._sign_of_life = None
        if self._db:
            self._db.close()
            self._db = None

    def _sign_of(self, session: str) -> Path:
        """The file that is locked while a session is open.

        A process id could pass to another program.
        """
        return self._path.with_name("writing") / session

    def _write(self, query: str, *values: object) -> int | None:
        try:
            with self._connect() as db:
                return db.execute(query, values).lastrowid
        except (OSError, sqlite3.Error) as error:
            self._drop(error)
            return None

    def _connect(self) -> sqlite3.Connection:
        if self._db is None or not self._path.exists():
            self.close()
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._sign_of(self._session).parent.mkdir(exist_ok=True)
            self._sign_of_life = self._sign_of(self._session).open("a")
            fcntl.flock(self._sign_of_life, fcntl.LOCK_SH)
            self._db = connect(self._path, TABLES)
            self._db.execute("pragma synchronous = off")
        return self._db

    def _drop(self, error: Exception) -> None:
        log.warning("cannot use %s: %s", self._path, error)
        self.close()
        if type(error) is sqlite3.DatabaseError:  # it is damaged
            self._path.unlink(missing_ok=True)


def signatures(paths: Iterable[str]) -> dict[str, Signature]:
    found: dict[str, Signature] = {}
    for path in paths:
        try:
            info = os.lstat(path)
            found[path] = FOLDER if stat.S_ISDIR(info.st_mode) else (info.st_size, info.st_mtime_ns)
        except OSError:
            found[path] = None
    return found
