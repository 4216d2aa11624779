"""Another loop: it asks for a plan first, without tools, and then works through the plan.

[plugins.loop]
use = "plan_then_execute.py"
"""

from anyio.lowlevel import checkpoint

from dsh_acp.kernel import Context
from dsh_acp.seams.agent import Loop, Steps, TurnStopping
from dsh_acp.seams.events import Reminder, StopReason
from dsh_acp.seams.llm import Llm, ask_aside
from dsh_acp.seams.messages import Prefix, Request
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session

needs = (Session, Steps, Llm, Options)
provides = (Loop,)


class PlanThenExecute(Loop):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def run(self) -> StopReason:
        ctx, transcript = self._ctx, self._ctx[Session].transcript
        steps = 0
        while transcript.prompts or transcript.awaits_reply:
            await ctx[Steps].claim_input()
            if transcript.awaits_reply:
                if steps == 0:
                    await self._plan()
                steps += 1
                if stop := await ctx[Steps].take(steps):
                    return stop
            if not transcript.awaits_reply:
                await ctx.run(TurnStopping(steps), checkpoint)
        return "end_turn"

    async def _plan(self) -> None:
        session, model = self._ctx[Session], self._ctx[Options].get("model")
        planner = Prefix("Write a short numbered plan for this coding task. Do not carry it out.")
        request = Request(model, planner, tuple(session.transcript.inbox))
        reply = await ask_aside(self._ctx, request)
        session.append(Reminder("plan", f"Follow this plan:\n{reply.message.text}"))


def apply(ctx: Context) -> None:
    ctx.provide(Loop, PlanThenExecute(ctx))
