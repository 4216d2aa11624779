"""One step: a request built from the log, its reply, and that reply's tool calls."""

from collections.abc import Sequence

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams import events
from dsh_acp.seams.agent import Ask, PreStep, Steps, Stream, Submit
from dsh_acp.seams.events import StopReason
from dsh_acp.seams.llm import Llm, Reply, check_logged, sending
from dsh_acp.seams.messages import ToolCall
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

needs = (Session, Options, Prompt, Llm, Tools)
provides = (Steps,)


class LoggedSteps(Steps):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._session = ctx[Session]

    async def claim_input(self) -> None:
        while self._session.transcript.prompts:
            await anyio.lowlevel.checkpoint_if_cancelled()
            await self._submit(self._session.transcript.prompts[0])

    async def take(self, number: int) -> StopReason | None:
        return await self._ctx.run(PreStep(number), self._step)

    async def _submit(self, prompt: events.Prompted) -> None:
        point = Submit(prompt, prompt.content)
        accepted = False

        async def accept() -> None:
            nonlocal accepted
            changed = point.content is not prompt.content
            self._session.append(events.PromptAccepted(point.content if changed else None))
            accepted = True

        try:
            await self._ctx.run(point, accept)
        finally:
            if not accepted:
                self._session.append(events.PromptDismissed())

    async def _step(self) -> StopReason | None:
        self._session.append(events.StepStarted())
        reply = await self._ctx.run(Ask(), self._attempt)
        self._session.append(events.Replied(reply.message))
        if reply.usage:
            self._session.append(reply.usage)
        await self._call(reply.message.calls)
        self._session.append(events.StepEnded())
        return reply.stop

    async def _attempt(self) -> Reply:
        ctx, session = self._ctx, self._session
        await ctx[Prompt].assemble()
        model, thinking = ctx[Options].get("model"), ctx[Options].get("thinking")
        request = session.transcript.request(model, thinking)
        session.append(
            events.RequestSent(model, session.transcript.hash(model, thinking), thinking)
        )
        point = Stream(request)

        async def send() -> Reply:
            check_logged(point.request)
            return await ctx[Llm].complete(request, session.stream)

        try:
            with sending(request):
                return await ctx.run(point, send)
        except Failure as failure:
            session.append(events.RequestFailed(str(failure)))
            raise

    async def _call(self, calls: Sequence[ToolCall]) -> None:
        batch = self._ctx[Tools].batch()
        async with anyio.create_task_group() as running:
            for call in calls:
                running.start_soon(batch.call, call)


def apply(ctx: Context) -> None:
    ctx.provide(Steps, LoggedSteps(ctx))
