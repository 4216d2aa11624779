"""Tells a model that it keeps making a call that fails the same way."""

from collections import Counter

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Reminder, Replied, StepEnded, ToolFinished, TurnStarted
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session

needs = (Session,)

TIMES = 3


def apply(ctx: Context) -> None:
    session = ctx[Session]
    streaks: Counter[tuple[str, str, str]] = Counter()
    failures: dict[str, str] = {}
    ctx.on(TurnStarted)(lambda _: streaks.clear())

    @ctx.on(ToolFinished)
    def note(result: ToolFinished) -> None:
        if result.failed or result.exit_code:
            failures[result.id] = text_of(result.content)

    @ctx.on(StepEnded)
    def remind(_: StepEnded) -> None:
        calls = session.all(Replied)[-1].message.calls
        failed = {(c.name, c.arguments, failures[c.id]) for c in calls if c.id in failures}
        failures.clear()
        for ended in streaks.keys() - failed:
            del streaks[ended]
        streaks.update(failed)
        for (name, *_rest), count in streaks.items():
            if count % TIMES == 0:
                text = (
                    f"The same `{name}` call has failed the same way {count} times in a row. "
                    "Try something else, or tell the user what is in the way."
                )
                session.append(Reminder("repeats", text))
