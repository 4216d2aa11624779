"""The search index: a row for each message, found by its runs of three characters.

That needs no notion of a word, so it serves code and Chinese alike. Each search first takes in what
has been written since the last one.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from sqlite3 import Connection

from dsh_acp.kernel import Failure
from dsh_acp.lib.cache import with_index
from dsh_acp.seams import events
from dsh_acp.seams.archive import Hit, words_in
from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.store import NoSuchSession, Store, StoreError, Summary

MAX_QUERY_CHARACTERS = 500
EXCERPT_CHARACTERS = 300
CHARACTERS_BEFORE_MATCH = 40
CLOCK_SLACK_MILLISECONDS = 2000
ROWS = 2**32
"""A message's rowid is its session's number times this, plus its `seq`."""
TABLES = """
    create table if not exists sessions (number integer primary key, id text unique, lines integer);
    create table if not exists updates (number integer primary key, time integer);
    create table if not exists caught_up (workspace text primary key, time integer);
    create virtual table if not exists messages using fts5(workspace, text, tokenize = trigram);
"""
SEARCHED = (events.Prompted, events.Replied, events.ToolCalled, events.ToolFinished)

# Words of one or two of these are common, so each is padded with spaces to make three characters.
_WIDE = "[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"


class Index:
    def __init__(self, store: Store, file: Path) -> None:
        self._store, self._file = store, file

    def search(self, text: str, cwd: Path | None, limit: int) -> list[Hit]:
        if len(text) > MAX_QUERY_CHARACTERS:
            raise Failure(f"Search for at most {MAX_QUERY_CHARACTERS} characters.")
        words = words_in(text.encode(errors="replace").decode().replace("\0", " "))
        if not words:
            raise Failure("Give some words to search for.")

        def work(db: Connection) -> list[Hit]:
            self._catch_up(db, cwd)
            return list(islice(self._hits(db, words, cwd), limit))

        return with_index(self._file, TABLES, work)

    def forget(self, id: str) -> None:
        with_index(self._file, TABLES, lambda db: _forget(db, id))

    def forget_workspace(self, ids: list[str]) -> None:
        """The next search takes these sessions in again."""

        def work(db: Connection) -> None:
            for id in ids:
                _forget(db, id)
            db.execute("delete from caught_up")

        with_index(self._file, TABLES, work)

    def _catch_up(self, db: Connection, cwd: Path | None) -> None:
        now, workspace = time.time_ns() // 10**6, _token(cwd) if cwd else ""
        query = "select max(time) from caught_up where workspace in (?, '')"
        since = (db.execute(query, (workspace,)).fetchone()[0] or 0) - CLOCK_SLACK_MILLISECONDS
        stale = []
        for summary in self._newest_first(cwd):
            known = db.execute("select 1 from sessions where id = ?", (summary.header.id,))
            if known.fetchone() and summary.updated < since:
                break
            stale.append(summary)
        for count, summary in enumerate(reversed(stale), start=1):
            self._take_in(db, summary)
            if count % 100 == 0:
                db.commit()  # which lets another process in
        if len(stale) >= 100:
            db.execute("insert into messages (messages) values ('optimize')")
        if stale:
            db.execute("replace into caught_up values (?, ?)", (workspace, now))
        db.commit()

    def _newest_first(self, cwd: Path | None) -> Iterator[Summary]:
        summaries, cursor = self._store.page(cwd, None)
        yield from summaries
        while cursor:
            summaries, cursor = self._store.page(cwd, cursor)
            yield from summaries

    def _take_in(self, db: Connection, summary: Summary) -> None:
        id = summary.header.id
        db.execute("insert or ignore into sessions (id, lines) values (?, 0)", (id,))
        number, done = db.execute(
            "select number, lines from sessions where id = ?", (id,)
        ).fetchone()
        db.execute("replace into updates values (?, ?)", (number, summary.updated))
        with suppress(StoreError):  # one damaged log must not stop the search
            header, lines = self._store.read(id)
            workspace = _token(header.cwd)
            rows = [
                (number * ROWS + seq, workspace, _padded(text))
                for seq, text in _texts(id, lines[done:])
            ]
            db.executemany("replace into messages (rowid, workspace, text) values (?, ?, ?)", rows)
            db.execute("update sessions set lines = ? where id = ?", (_settled(lines), id))

    def _hits(self, db: Connection, words: list[str], cwd: Path | None) -> Iterator[Hit]:
        for id, rowid in _matches(db, words, cwd):
            (text,) = db.execute("select text from messages where rowid = ?", (rowid,)).fetchone()
            try:
                yield Hit(self._store.summary(id), _excerpt(text, words[0]), rowid % ROWS)
            except NoSuchSession:  # its log was removed by hand
                _forget(db, id)


def _matches(db: Connection, words: list[str], cwd: Path | None) -> list[tuple[str, int]]:
    """Each session with a match, and the rowid of its last one. The latest session is first."""
    terms = [_padded(word) for word in words]
    phrases = ['text: "{}"'.format(term.replace('"', '""')) for term in terms if len(term) > 2]
    if cwd:
        phrases.append(f'workspace: "{_token(cwd)}"')
    values = [term for term in terms if len(term) <= 2]
    # SQLite's own `lower` knows only ASCII, but is much the quicker.
    db.create_function("folded", 1, str.lower, deterministic=True)
    folds = ("lower" if value.isascii() else "folded" for value in values)
    tests = [f"instr({fold}(text), {fold}(?))" for fold in folds]
    if phrases:
        tests.append("messages match ?")
        values.append(" AND ".join(phrases))
    query = f"""
        select id, last from (
            select rowid / {ROWS} as number, max(rowid) as last from messages
            where {" and ".join(tests)} group by number
        ) join sessions using (number) left join updates using (number)
        order by time desc, id desc
    """
    return db.execute(query, values).fetchall()


def _forget(db: Connection, id: str) -> None:
    for (number,) in db.execute("select number from sessions where id = ?", (id,)).fetchall():
        span = number * ROWS, (number + 1) * ROWS
        db.execute("delete from messages where rowid >= ? and rowid < ?", span)
        db.execute("delete from updates where number = ?", (number,))
        db.execute("delete from sessions where number = ?", (number,))


def _settled(lines: list[Json]) -> int:
    """How many lines need not be read again. A reply that is still arriving does."""
    end = len(lines)
    while end and lines[end - 1].get("type") == events.Chunk.type:
        end -= 1
    return end


def _unfinished_replies(lines: list[Json]) -> Iterator[tuple[int, str]]:
    """What was said in the replies that were stopped or killed, which have only their chunks."""
    chunks: list[Json] = []
    for line in [*lines, {"type": events.TurnEnded.type}]:
        kind = line.get("type")
        if kind == events.Chunk.type and not line["data"].get("thought"):
            chunks.append(line)
        elif kind in (events.Replied.type, events.RequestFailed.type, events.TurnEnded.type):
            if chunks and kind == events.TurnEnded.type:
                yield chunks[0]["seq"], "".join(chunk["data"]["text"] for chunk in chunks)
            chunks = []


def _texts(id: str, lines: list[Json]) -> Iterator[tuple[int, str]]:
    yield from _unfinished_replies(lines)
    types = {kind.type for kind in SEARCHED}
    for record in from_lines(id, (line for line in lines if line.get("type") in types)):
        match event := record.event:
            case events.Prompted() | events.ToolFinished():
                yield record.seq, text_of(event.content)
            case events.Replied(message):
                yield record.seq, message.text
            case events.ToolCalled():
                yield record.seq, "\n".join([event.title, *(diff.new for diff in event.diffs)])


def _token(cwd: Path | str) -> str:
    """A hash in three caseless characters, which are one term of the index."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(cwd))).digest()
    return "".join(chr(0x20000 + int.from_bytes(digest[at : at + 2])) for at in (0, 2, 4))


def _padded(text: str) -> str:
    return re.sub(_WIDE, r" \g<0> ", text.replace("\0", " "))


def _excerpt(padded: str, word: str) -> str:
    text = " ".join(re.sub(f" ({_WIDE}) ", r"\1", padded).split())
    start = max(0, text.lower().find(word.lower()) - CHARACTERS_BEFORE_MATCH)
    end = start + EXCERPT_CHARACTERS
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end] + after
