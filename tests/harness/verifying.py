"""`sessions verify` for every session that a test made, without a process for each."""

import sqlite3
from contextlib import closing

from dsh_acp.seams.records import from_lines
from dsh_acp.seams.transcript import verify


def verify_sessions(world):
    for session in _sessions(world.home):
        lines = world.log(session)
        if any("plugin" in line for line in lines):  # only the agent's config can load that plugin
            done = world.run("sessions", "verify", session)
            assert done.returncode == 0, done.stderr
        else:
            verify(from_lines(session, lines))


def _sessions(home):
    if not (home / "sessions.db").exists():
        return [path.stem for path in home.glob("sessions/*/*.jsonl")]
    with closing(sqlite3.connect(home / "sessions.db")) as db:
        return [id for (id,) in db.execute("select id from sessions")]
