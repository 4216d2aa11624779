"""When a request fails: try again, where the user can see it and stop it; then the fallback model;
then an error that says what to do."""

import random
from typing import Annotated

import anyio
from msgspec import Meta, structs

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.seams.agent import Ask, Stream
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Notice, Reminder, Retried, StepStarted
from dsh_acp.seams.llm import Aside, AuthRequired, ModelError, Reply
from dsh_acp.seams.messages import AssistantMessage
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session

needs = (Session, Options)
wants = (Commands,)

MAX_BACK_OFF = 30
MAX_RETRY_AFTER = 300


class Settings(Table, frozen=True):
    retries: Annotated[int, Meta(ge=0)] = 5
    first_delay: Annotated[float, Meta(ge=0)] = 0.5
    fallback_model: str = ""


class Retries:
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._session, self._options, self._settings = ctx[Session], ctx[Options], settings
        self._step_had_empty_reply = False

    def begin_step(self, _: StepStarted) -> None:
        self._step_had_empty_reply = False

    async def fall_back(self, _: Ask, attempt: Next[Reply]) -> Reply:
        try:
            return await attempt()
        except (ModelError, AuthRequired) as error:
            fallback = self._settings.fallback_model
            has_a_cure = isinstance(error, ModelError) and error.kind not in ("transient", "final")
            if has_a_cure or fallback in ("", self._options.get("model")):
                raise
            try:
                await self._options.set("model", fallback)
            except Failure as unusable:
                error.args = (f"{error} The `fallback_model` cannot be used: {unusable}",)
                raise error from None
            self._warn(f"{error} This thread goes on with {fallback}, the fallback model.")
        return await attempt()

    async def retry(self, point: Ask | Aside, attempt: Next[Reply]) -> Reply:
        settings, number = self._settings, 0
        while True:
            try:
                return await attempt()
            except ModelError as error:
                if error.kind != "transient":
                    raise
                wait = error.retry_after or 0
                if wait > MAX_RETRY_AFTER:
                    advice = f"Send `/retry` in {wait / 60:.0f} minutes, or pick another model."
                    raise ModelError(f"{error} {advice}", status=error.status) from None
                if number == settings.retries:
                    advice = "Send `/retry` to try again, or pick another model."
                    raise ModelError(
                        f"{error} {advice}", "transient", status=error.status
                    ) from None
                if error.bad_call and isinstance(point, Ask):
                    told = f"Your tool call was refused: {error.bad_call}. Correct it."
                    self._session.append(Reminder("retry", told))
                back_off = min(settings.first_delay * 2**number, MAX_BACK_OFF)
                delay = wait or back_off * random.uniform(0.8, 1.2)
                number += 1
                self._warn(
                    f"{error} Trying again in {delay:.1f} s ({number} of {settings.retries})."
                )
            await anyio.sleep(delay)

    async def object_to_empty(self, point: Stream, send: Next[Reply]) -> Reply:
        """Retry an empty reply, but only once: a model with nothing to add would repeat itself."""
        reply = await send()
        message, model = reply.message, point.request.model
        if message.calls or message.text.strip() or reply.stop:
            return reply
        if not self._step_had_empty_reply and not message.reasoning.strip():
            self._step_had_empty_reply = True
            if reply.usage:
                self._session.append(structs.replace(reply.usage, aside=True))
            raise ModelError(f"{model} sent an empty reply.", "transient")
        advice = "If it is not done, tell it to go on, or pick another model."
        self._warn(f"{model} ended its reply without an answer. {advice}")
        return reply

    def _warn(self, text: str) -> None:
        self._session.append(Notice(text, "warning"))


def apply(ctx: Context, settings: Settings) -> None:
    retries, session = Retries(ctx, settings), ctx[Session]
    ctx.on(StepStarted)(retries.begin_step)
    ctx.wrap(Ask, at="retry")(retries.fall_back)
    ctx.wrap(Ask, at="retry")(retries.retry)
    ctx.wrap(Aside)(retries.retry)
    ctx.wrap(Stream)(retries.object_to_empty)
    if commands := ctx.get(Commands):

        @commands.add(ctx)
        async def retry(_: str) -> None:
            """Send the request that failed or was stopped again"""
            transcript = session.transcript
            unanswered = transcript.messages and not isinstance(
                transcript.messages[-1], AssistantMessage
            )
            if not unanswered and all(message.source for message in transcript.inbox):
                raise Failure("There is nothing to retry: no request is left unanswered.")
            session.append(Retried())
