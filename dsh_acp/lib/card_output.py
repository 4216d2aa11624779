"""A command's output on its card: all of its beginning, and after that its newest lines."""

import asyncio
import codecs
from pathlib import Path

from dsh_acp.seams.events import ToolOutput
from dsh_acp.seams.session import Session

SHOWN_BYTES = 200_000
NEWEST_BYTES = 5000
"""How much more is shown each second. The log of a chatty command must not fill the disk."""
LAST_BYTES = 20_000


class CardOutput:
    def __init__(self, session: Session, call_id: str) -> None:
        self._session, self._call_id = session, call_id
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._room = SHOWN_BYTES
        self._waiting = b""
        self._waiting_size = self._waiting_lines = 0
        self._ends_a_line, self._has_gap = True, False
        self._timer: asyncio.TimerHandle | None = None

    def take(self, data: bytes) -> ToolOutput | None:
        """What to show at once. The rest is shown within a second."""
        now, later = data[: self._room], data[self._room :]
        self._room -= len(now)
        if later:
            self._waiting = (self._waiting + later)[-LAST_BYTES:]
            self._waiting_size += len(later)
            self._waiting_lines += later.count(b"\n")
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(1, self._show, NEWEST_BYTES)
        return self._event(now)

    def close(self, saved: Path | None) -> None:
        where = f" The output is saved in {saved}" if saved else ""
        has_gap_now = self._waiting_size > LAST_BYTES
        self._show(LAST_BYTES, where)
        if saved:
            note = f"\n[{where.strip()}]\n" if self._has_gap and not has_gap_now else ""
            self._session.append(ToolOutput(self._call_id, note, saved=saved.name))

    def _show(self, limit: int, remark: str = "") -> None:
        if self._timer:
            self._timer.cancel()
        newest = self._waiting[-limit:]
        if len(newest) < self._waiting_size:
            newest = newest.partition(b"\n")[2] or newest  # from the start of a line
            self._note_gap(self._waiting_lines - newest.count(b"\n"), remark)
        self._timer, self._waiting, self._waiting_size, self._waiting_lines = None, b"", 0, 0
        if event := self._event(newest):
            self._session.append(event)

    def _note_gap(self, lines: int, remark: str) -> None:
        self._decoder.reset()
        self._has_gap = True
        if not self._ends_a_line:
            self._session.append(ToolOutput(self._call_id, "…\n"))
            lines -= 1
        what = f"{lines} lines are" if lines > 1 else "Some output is"
        note = f"[{what} left out.{remark}]\n"
        self._session.append(ToolOutput(self._call_id, note, skipped=max(lines, 0)))
        self._ends_a_line = True

    def _event(self, data: bytes) -> ToolOutput | None:
        if text := self._decoder.decode(data):
            self._ends_a_line = text.endswith("\n")
            return ToolOutput(self._call_id, text)
        return None
