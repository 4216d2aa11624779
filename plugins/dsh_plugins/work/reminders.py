"""Reminders that the model sets for itself. They are kept in the log, so they outlast a restart.

A repeating one that was missed fires once, however often it was missed.
"""

import time
from datetime import datetime
from typing import Annotated

import anyio
from msgspec import Meta, structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import PreStep, TurnStopping
from dsh_acp.seams.events import Event, Notice, Reminder
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import FindPending
from dsh_acp.seams.tools import ToolError, Tools
from dsh_acp.seams.user import User

needs = (Session, Tools, User)

MAX_REMINDERS = 50
YEAR = 366 * 86_400


class Scheduled(Event, frozen=True):
    """A reminder's next time. Without one, it is over."""

    type = "schedule/set"
    session: str
    """A fork copies the log, but not the reminders."""
    id: int
    text: str
    due: float | None
    every: int | None = None

    def describe(self) -> str:
        when = datetime.fromtimestamp(self.due or 0).astimezone().isoformat(timespec="seconds")
        repeat = f", then every {self.every} s" if self.every else ""
        return f"Reminder {self.id} at {when}{repeat}: {self.text}"


class Schedule:
    def __init__(self, ctx: Context) -> None:
        self._session = ctx[Session]
        self.pending: dict[int, Scheduled] = {}
        self._changed = anyio.Event()
        self._session.watch(ctx, Scheduled, self._note, self.pending.clear)

    def fire_due(self) -> None:
        now = time.time()
        for reminder in list(self.pending.values()):
            if reminder.due is not None and reminder.due <= now:
                due = now + reminder.every if reminder.every else None
                self._session.append(structs.replace(reminder, due=due))
                text = f"Reminder {reminder.id} is due: {reminder.text}"
                self._session.append(Notice(text))
                self._session.append(Reminder("reminders", text, wakes=True))

    async def keep_time(self) -> None:
        while True:
            self._changed = anyio.Event()
            times = [
                reminder.due - time.time() for reminder in self.pending.values() if reminder.due
            ]
            with anyio.move_on_after(min(times, default=None)):
                await self._changed.wait()
            self.fire_due()

    def _note(self, reminder: Scheduled) -> None:
        self.pending.pop(reminder.id, None)
        if reminder.due is not None and reminder.session == self._session.id:
            self.pending[reminder.id] = reminder
        self._changed.set()


def apply(ctx: Context) -> None:
    session, tools = ctx[Session], ctx[Tools]
    schedule = Schedule(ctx)
    if ctx[User].sees_unprompted_turns:
        ctx.spawn(schedule.keep_time)

    async def fire_due(_: object, next: Next[object]) -> object:
        schedule.fire_due()
        return await next()

    ctx.on(FindPending)(lambda _: ["Reminder set"] if schedule.pending else None)
    ctx.wrap(PreStep)(fire_due)
    ctx.wrap(TurnStopping)(fire_due)

    @tools.add(ctx, title="Set a reminder")
    async def reminder_set(
        text: str,
        after_seconds: Annotated[int, Meta(ge=0, le=YEAR)] | None = None,
        at: Annotated[datetime, Meta(tz=True)] | None = None,
        every_seconds: Annotated[int, Meta(ge=60, le=YEAR)] | None = None,
    ) -> str:
        """Have `text` put to you later: after a delay or at a time, once or repeatedly."""
        delay = every_seconds if after_seconds is None else after_seconds
        if at is None and delay is None:
            raise ToolError("Give `after_seconds`, `at` or `every_seconds`.")
        if len(schedule.pending) >= MAX_REMINDERS:
            raise ToolError(f"{MAX_REMINDERS} reminders are set. Delete one first.")
        due = at.timestamp() if at else time.time() + (delay or 0)
        id = 1 + max((earlier.id for earlier in session.all(Scheduled)), default=0)
        reminder = Scheduled(session.id, id, text, due, every_seconds)
        said = reminder.describe()
        session.append(reminder)
        if not ctx[User].sees_unprompted_turns:
            said += "\nIf this turn has ended by then, it waits for the user's next prompt."
        return said

    @tools.add(ctx, title="List the reminders")
    async def reminder_list() -> str:
        """List the reminders that are set."""
        return "\n".join(r.describe() for r in schedule.pending.values()) or "None are set."

    @tools.add(ctx, title="Delete a reminder")
    async def reminder_delete(id: int) -> str:
        """Delete a reminder."""
        if id not in schedule.pending:
            raise ToolError(f"There is no reminder {id}.")
        session.append(structs.replace(schedule.pending[id], due=None))
        return "Deleted."
