"""Tells the user of plugins that are not running. It waits for a turn, when editors listen."""

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Answered, Notice, TurnStarted
from dsh_acp.seams.session import Session

needs = (Session,)


def apply(ctx: Context) -> None:
    told: set[str] = set()

    @ctx.on(TurnStarted)
    def tell(_: TurnStarted) -> None:
        for problem in ctx.scope.problems():
            if problem not in told:
                told.add(problem)
                ctx[Session].append(Notice(problem, "warning"))

    @ctx.on(Answered)
    def note_those_shown(answer: Answered) -> None:
        # Or the `/reload` that fixes a plugin would begin by repeating the last one's error.
        told.update(problem for problem in ctx.scope.problems() if problem in answer.text)
