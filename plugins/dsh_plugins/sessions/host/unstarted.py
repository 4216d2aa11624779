"""Sessions whose ids an editor has been given, but which have no log, since they had no prompt.

Editors keep such a thread across a restart, and then load it.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Context
from dsh_acp.seams.events import OptionSet, Prompted
from dsh_acp.seams.session import Session

MAX_KEPT = 2000


class Unstarted:
    def __init__(self, data: Path) -> None:
        self._folder = data / "unstarted"

    def keep(self, ctx: Context, session: Session) -> None:
        """Note the session and the user's choices in it, until its first prompt."""

        def save(_: object = None) -> None:
            if session.last(Prompted):
                return
            chosen = {each.id: each.value for each in session.all(OptionSet) if not each.automatic}
            with suppress(OSError):  # the first prompt reports a home that cannot be written
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                note = {"cwd": session.header.cwd, "options": chosen}
                (self._folder / session.id).write_text(json.dumps(note))

        @ctx.on(Prompted)
        def drop(_: Prompted) -> None:
            if len(session.all(Prompted)) == 1:
                self.forget(session.id)

        save()
        ctx.on(OptionSet)(save)
        if session.id.endswith("00"):  # once in 256 sessions
            self._trim()

    def options(self, id: str, cwd: Path) -> dict[str, str] | None:
        """The options of a session that had no prompt. None if no such session was opened here."""
        with suppress(OSError, ValueError, LookupError):
            note = json.loads(self._path(id).read_bytes())
            if note["cwd"] == str(cwd.resolve()):
                return dict(note["options"])
        return None

    def forget(self, id: str) -> None:
        with suppress(OSError):
            self._path(id).unlink()

    def _path(self, id: str) -> Path:
        return self._folder / (id if re.fullmatch(r"[0-9a-f]+", id) else "none")

    def _trim(self) -> None:
        with suppress(OSError):
            for path in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MAX_KEPT]:
                path.unlink()
