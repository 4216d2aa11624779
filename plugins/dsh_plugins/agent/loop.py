"""The agent loop: take steps for as long as the model has something to answer."""

from anyio.lowlevel import checkpoint

from dsh_acp.kernel import Context
from dsh_acp.seams.agent import Loop, Steps, TurnStopping
from dsh_acp.seams.events import StopReason
from dsh_acp.seams.session import Session

needs = (Session, Steps)
provides = (Loop,)


class ToolLoop(Loop):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def run(self) -> StopReason:
        ctx, transcript = self._ctx, self._ctx[Session].transcript
        steps = 0
        while True:
            await ctx[Steps].claim_input()
            if transcript.awaits_reply:
                steps += 1
                if stop := await ctx[Steps].take(steps):
                    return stop
            else:
                await ctx.run(TurnStopping(steps), checkpoint)
                if not transcript.awaits_reply and not transcript.prompts:
                    return "end_turn"


def apply(ctx: Context) -> None:
    ctx.provide(Loop, ToolLoop(ctx))
