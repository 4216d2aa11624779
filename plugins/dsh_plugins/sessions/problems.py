"""Tells the user of plugins that are not running. It waits for a turn, when editors listen."""

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Notice, TurnStarted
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
