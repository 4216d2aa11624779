"""Tells the model when another thread is changing the same workspace."""

import time

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.naming import named
from dsh_acp.seams.agent import PreStep
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.events import Reminder, StopReason
from dsh_acp.seams.session import Session

needs = (Changes, Session)


def apply(ctx: Context) -> None:
    session, told = ctx[Session], set[str]()
    looked = session.records[-1].time

    @ctx.wrap(PreStep)
    async def tell_of_others(_: PreStep, next: Next[StopReason | None]) -> StopReason | None:
        nonlocal looked
        since, looked = looked, time.time_ns() // 1_000_000
        if news := [path for path in ctx[Changes].by_others(since) if path not in told]:
            told.update(news)
            text = (
                f"Another thread works in this workspace too, and has changed {named(news)}. "
                "Leave its changes alone, and do not take them for yours or the user's."
            )
            session.append(Reminder("other threads", text))
        return await next()
