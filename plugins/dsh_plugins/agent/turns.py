"""The life of a turn: one at a time, stoppable at any moment, and always closed in the log."""

import logging
from contextlib import suppress

import anyio

from dsh_acp.kernel import Closing, Context, Failure
from dsh_acp.seams import markdown
from dsh_acp.seams.agent import Agent, InputClosed, Loop, Turn, TurnClosing, WasTakenUp
from dsh_acp.seams.events import (
    Footnote,
    Notice,
    PromptDismissed,
    Prompted,
    StopReason,
    TurnEnded,
    TurnStarted,
)
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Preparing

# The loop is looked up for each turn. Needing it would end the turn whenever a reload restarts it.
needs = (Session,)
provides = (Agent,)

WITHDRAWN = "Stop withdrew this while it waited. Send it again if you still want it:"
SYNC_AFTER_STOP_SECONDS = 0.002
"""Time for the answer to leave first."""

log = logging.getLogger(__name__)


class RunningTurn(Turn):
    def __init__(self) -> None:
        self.lifetime = anyio.CancelScope()
        self.takes_input = True
        self.withdrawn: list[Prompted] = []
        """The prompts that waited at Stop. One that comes later is for the next turn."""
        self.ended = anyio.Event()
        self.outcome: StopReason | Failure = "cancelled"

    async def wait(self) -> StopReason:
        await self.ended.wait()
        if isinstance(self.outcome, Failure):
            raise self.outcome
        return self.outcome


class Turns(Agent):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._session = ctx[Session]
        self._latest: RunningTurn | None = None
        ctx.on(Closing)(lambda _: self.cancel())

    @property
    def busy(self) -> bool:
        return self._latest is not None and not self._latest.ended.is_set()

    def start(self) -> Turn:
        if self._latest is None or not self._latest.takes_input:
            previous, self._latest = self._latest, RunningTurn()
            self._ctx.spawn(self._run, self._latest, previous)
        return self._latest

    def cancel(self) -> None:
        if self._latest:
            if self._latest.takes_input:
                self._latest.withdrawn = list(self._session.transcript.prompts)
            self._close_input(self._latest)
            self._latest.lifetime.cancel()

    async def _run(self, turn: RunningTurn, previous: RunningTurn | None) -> None:
        try:
            if previous and not previous.ended.is_set():
                await previous.ended.wait()
            await self._ctx.scope.loaded()  # a prompt may come right behind a change of preset
            # A turn is still open here only if its end could not be written, on a full disk.
            self._session.end_turn(TurnEnded("interrupted"))
            with turn.lifetime:
                try:
                    await self._ctx.run(Preparing(opening=False), self._ctx.scope.loaded)
                finally:  # a turn that is stopped this early is logged like any other
                    self._session.append(TurnStarted())
                turn.outcome = await self._ctx.scope[Loop].run()
        except Exception as error:
            turn.outcome = failure = Failure.of(error)
            log.error("the turn failed: %s", failure, exc_info=failure.__cause__)
        finally:
            self._close_input(turn)
            with anyio.CancelScope(shield=True):
                await self._close(turn)

    def _close_input(self, turn: RunningTurn) -> None:
        if turn.takes_input:
            turn.takes_input = False
            self._ctx.emit(InputClosed())

    def _withdraw(self, prompts: list[Prompted]) -> None:
        waiting = self._session.transcript.prompts
        while waiting and any(waiting[0] is prompt for prompt in prompts):
            prompt = waiting[0]
            self._session.append(PromptDismissed())
            if not self._ctx.collect_nowait(WasTakenUp(prompt)):
                text = markdown.block(prompt.typed or text_of(prompt.content))
                self._session.append(Footnote(f"{WITHDRAWN}\n\n{text}"))

    async def _close(self, turn: RunningTurn) -> None:
        try:
            self._withdraw(turn.withdrawn)
            if self._session.transcript.in_turn:
                self._ctx.emit(TurnClosing())
            if isinstance(turn.outcome, Failure):
                self._session.end_turn(TurnEnded("error", str(turn.outcome)))
            else:
                self._session.end_turn(TurnEnded(turn.outcome))
            if turn.outcome == "cancelled":
                # What is appended outlasts a kill, so Stop need not wait for the disk too.
                turn.ended.set()
                await anyio.sleep(SYNC_AFTER_STOP_SECONDS)
            await self._session.sync()
        except Failure as failure:
            if not turn.ended.is_set():
                turn.outcome = failure
            else:
                log.error("a stopped turn was not synced: %s", failure)
                with suppress(Failure):
                    self._session.append(Notice(str(failure), "warning"))
        finally:
            turn.ended.set()


def apply(ctx: Context) -> None:
    ctx.provide(Agent, Turns(ctx))
