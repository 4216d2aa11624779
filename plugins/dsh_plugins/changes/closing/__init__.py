"""Ends a turn that changed files with a line that says whether they were checked."""

from pathlib import Path

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import TurnClosing, TurnStopping
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Change, Changes, FilesChanged, GitChanged
from dsh_acp.seams.events import Footnote, Record, Rewound, ToolCalled, TurnStarted
from dsh_acp.seams.sandbox import Temp
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target

needs = (Boundary, Changes, Session)
wants = (Target, Temp)

MAX_COMPARED = 500


def apply(ctx: Context) -> None:
    session, changes, temp = ctx[Session], ctx[Changes], ctx.get(Temp)
    moved: list[str] = []

    def is_scratch(change: Change) -> bool:
        if not change.path.startswith("/"):
            return False
        path = Path(change.path)
        is_temporary = path.is_relative_to(Path("/tmp").resolve()) or (temp and temp.holds(path))
        return bool(is_temporary) and not any(map(path.is_relative_to, ctx[Boundary].workspace))

    def load(name: str) -> list[Change]:
        return [change for change in changes.load(name) if not is_scratch(change)]

    @ctx.wrap(TurnStopping)
    async def compare_with_the_log(_: TurnStopping, next: Next[None]) -> None:
        """The log does not hold what the user saved between two calls."""
        await next()
        events = [record.event for record in _of_this_turn(session)]
        if ctx.get(Target) or not any(isinstance(e, ToolCalled) and e.command for e in events):
            return
        logged = (c for e in events if isinstance(e, FilesChanged) for c in load(e.changes))
        expected = {c.path: c.after.content for c in logged if c.is_to_a_file and not c.ignored}
        now = await changes.capture(list(expected)[-MAX_COMPARED:])
        moved[:] = [path for path, state in now.items() if state.content != expected[path]]

    @ctx.on(TurnClosing)
    def close(_: TurnClosing) -> None:
        records, differing = _of_this_turn(session), tuple(moved)
        moved.clear()
        if not any(isinstance(record.event, FilesChanged | GitChanged) for record in records):
            return
        from dsh_plugins.changes.closing.line import Setting, closing_line

        setting = Setting(ctx[Boundary].workspace, load, not ctx.get(Target), differing)
        if line := closing_line(records, setting):
            session.append(Footnote(line))


def _of_this_turn(session: Session) -> list[Record]:
    records = []
    for record in reversed(session.records):
        if isinstance(record.event, TurnStarted | Rewound):
            break
        records.append(record)
    return records[::-1]
