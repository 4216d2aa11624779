"""Keeps the history inside the model's window, and tells the user what fills it."""

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams.agent import Ask, Compact, PreStep, Stream
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Compacting, PrefixReset, StopReason, Usage
from dsh_acp.seams.llm import Llm, ModelError, Reply, learn
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_plugins.llm.compaction.token_estimate import TokenEstimate

needs = (Session, Options, Llm)
wants = (Commands,)

FULL = 0.8
"""The share of the window that may fill. The rest is for the reply and its calls' results."""
MAX_OVERFLOWS = 4


class Compactor:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        self.estimate = TokenEstimate(self._session.transcript)
        self._stated: dict[tuple[str, int | None], int] = {}
        """The windows that overflow errors gave. Each holds until the server reports another."""

    def window(self) -> int | None:
        model, reported = self._reported()
        return self._stated.get((model, reported)) or reported

    def _reported(self) -> tuple[str, int | None]:
        model = self._ctx[Options].get("model")
        return model, self._ctx[Llm].info(model).window

    async def before_step(self, _: PreStep, step: Next[StopReason | None]) -> StopReason | None:
        await learn(self._ctx, self._ctx[Options].get("model"))
        window = self.window()
        if window and self.estimate.used() > window * FULL:
            await self.compact(window)
        return await step()

    async def refuse_oversized(self, _: Stream, send: Next[Reply]) -> Reply:
        """The prompt is assembled after `before_step`, and some servers cut it without a word."""
        window, used = self.window(), self.estimate.used()
        if window and used > window:
            text = f"About {used:,} tokens do not fit this model's context window of {window:,}."
            raise ModelError(text, "overflow")
        return await send()

    async def after_overflow(self, _: Ask, attempt: Next[Reply]) -> Reply:
        for _try in range(MAX_OVERFLOWS):
            try:
                return await attempt()
            except ModelError as error:
                if error.kind != "overflow":
                    raise
                # The request may have loaded the model, so that its server now knows the window.
                await learn(self._ctx, self._ctx[Options].get("model"))
                if error.window:
                    self._stated[self._reported()] = error.window
                # Whatever the window is said to be, this much did not fit.
                used = self.estimate.used()
                try:
                    compacted = await self.compact(min(self.window() or used, used))
                except Failure as failure:
                    raise Failure(f"{error} {failure}") from None
                if not compacted:
                    raise
        return await attempt()

    async def compact(self, window: int, focus: str | None = None) -> bool:
        """A `focus`, even an empty one, means that the user asked, and wants a summary."""
        return await self._ctx.run(Compact(focus), lambda: self._compact(window, focus))

    async def _compact(self, window: int, focus: str | None) -> bool:
        from dsh_plugins.llm.compaction.shrink import shrink

        estimate, before = self.estimate, self.estimate.used()
        room = int(window * FULL / estimate.scale) - estimate.fixed()
        self._session.append(Compacting("in_progress"))
        ending = Compacting("cancelled")
        try:
            shrunk = await shrink(self._ctx, room, focus)
            self._session.append(PrefixReset("compaction", messages=shrunk.messages))
            outcome = (
                f"Compacted from about {before:,} to {estimate.used():,} tokens: {shrunk.how}."
            )
            if shrunk.summary:
                outcome += " `/context` shows the summary."
            ending = Compacting("completed", outcome, shrunk.summary)
        except Failure as failure:
            estimate.scale = 1  # only a reply corrects it, so a wrong one must not block them all
            ending = Compacting("failed", str(failure))
            raise
        finally:
            self._session.append(ending)
        return True


def apply(ctx: Context) -> None:
    compactor = Compactor(ctx)
    ctx.on(Usage)(compactor.estimate.correct)
    ctx.wrap(PreStep)(compactor.before_step)
    ctx.wrap(Ask, at="compaction")(compactor.after_overflow)
    ctx.wrap(Stream)(compactor.refuse_oversized)
    if not (commands := ctx.get(Commands)):
        return

    @commands.add(ctx, hint="what the summary should focus on")
    async def compact(focus: str) -> None:
        """Summarise the conversation, to free the context window"""
        await compactor.compact(compactor.window() or 2 * compactor.estimate.used() + 8000, focus)

    @commands.add(ctx)
    async def context(_: str) -> str:
        """Show what fills the context window, and the cache hit rate"""
        from dsh_plugins.llm.compaction.report import report

        return report(ctx[Session], compactor.estimate, compactor.window())
