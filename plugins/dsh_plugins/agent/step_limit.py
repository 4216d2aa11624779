"""Ends a turn that has taken too many steps."""

from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.agent import PreStep
from dsh_acp.seams.events import Notice, StopReason, Unfinished
from dsh_acp.seams.session import Session

needs = (Session,)


class Settings(Table, frozen=True):
    max_steps: Annotated[int, Meta(gt=0)] = 2000


def apply(ctx: Context, settings: Settings) -> None:
    @ctx.wrap(PreStep)
    async def limit(step: PreStep, next: Next[StopReason | None]) -> StopReason | None:
        if step.number <= settings.max_steps:
            return await next()
        text = f"Stopped after {settings.max_steps:,} steps. Send a message to go on."
        ctx[Session].append(Notice(text, "warning"))
        ctx[Session].append(Unfinished("max_steps"))
        return "max_turn_requests"
