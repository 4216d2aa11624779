"""Sends no more requests once the session and its subagents have spent their cap."""

import math
from contextlib import suppress
from typing import Annotated

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.seams.agent import PreStep, Stream
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.credentials import Providers
from dsh_acp.seams.events import (
    Event,
    Notice,
    Replied,
    RequestFailed,
    RequestSent,
    StopReason,
    Unfinished,
    Usage,
)
from dsh_acp.seams.llm import Aside, Reply
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.status import Status
from dsh_acp.seams.subagents import ChildOpened

needs = (Session, Options)
wants = (Commands, Providers)

Dollars = Annotated[float, Meta(gt=0)]


class Settings(Table, frozen=True):
    max_cost: Dollars | None = None
    max_run_cost: Dollars | None = None
    """Counted from when this process opened the session. `run --max-cost` sets it."""


class CapSet(Event, frozen=True):
    type = "spending/cap"
    lasting = True
    dollars: float | None


class RequestStopped(Event, frozen=True):
    """A request was stopped before the provider said what it cost."""

    type = "spending/stopped"
    lasting = True
    estimate: float
    """What it counts for towards the cap: the cost of the last request that has one."""


class Spending:
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._session, self._settings = ctx, ctx[Session], settings
        self.spent, self.priced, self.unpriced = 0.0, 0, 0
        self._last_cost = 0.0
        for usage in self._session.all(Usage):
            self._add(usage)
        self._spent_before = self._with_estimates()

    @property
    def cap(self) -> float | None:
        chosen = self._session.last(CapSet)
        return chosen.dollars if chosen else self._settings.max_cost

    def count(self, usage: Usage) -> None:
        was_partial = self.priced and self.unpriced
        self._add(usage)
        if self.priced and self.unpriced and not was_partial:
            text = "The cost shown for this thread leaves out requests whose price is not known."
            self._session.append(Notice(text))

    def describe(self) -> str:
        session = self._session
        is_partial = self.unpriced or session.all(RequestStopped) or _lacks_usage(session)
        left_out = ", without the requests of unknown cost" if is_partial else ""
        cap = f"Its cap is ${self.cap:g}." if self.cap else "It has no cap."
        return f"This thread has cost ${self.spent:.4f}{left_out}. {cap}"

    def guard(self, ctx: Context) -> None:
        """Hold a session, and every subagent below it, to this cap."""

        @ctx.wrap(PreStep)
        async def stop_at_cap(step: PreStep, next: Next[StopReason | None]) -> StopReason | None:
            reason = self._overspent(can_retry=True) or self._uncounted(ctx, step)
            if not reason:
                return await next()
            ctx[Session].append(Notice(reason, "warning"))
            ctx[Session].append(Unfinished("max_cost"))
            return "max_turn_requests"

        @ctx.wrap(Aside)
        async def refuse_at_cap(_: Aside, next: Next[Reply]) -> Reply:
            if reason := self._overspent(can_retry=False):
                raise Failure(reason)
            return await next()

        async def count_if_stopped(_: Stream | Aside, next: Next[Reply]) -> Reply:
            try:
                return await next()
            except anyio.get_cancelled_exc_class():
                self._session.append(RequestStopped(self._last_cost))
                raise

        ctx.wrap(Stream)(count_if_stopped)
        ctx.wrap(Aside)(count_if_stopped)
        ctx.on(ChildOpened)(lambda child: self.guard(child.ctx))

    def _add(self, usage: Usage) -> None:
        if usage.cost is None:
            self.unpriced += 1
        else:
            self.priced += 1
            self.spent += usage.cost
            self._last_cost = usage.cost

    def _with_estimates(self) -> float:
        return self.spent + sum(each.estimate for each in self._session.all(RequestStopped))

    def _overspent(self, can_retry: bool) -> str | None:
        run_cap, spent = self._settings.max_run_cost, self._with_estimates()
        in_this_run, about = spent - self._spent_before, "about " if spent > self.spent else ""
        if run_cap and in_this_run >= run_cap:
            advice = " To go on: dsh-acp run --continue --max-cost DOLLARS /retry"
            cost = f"this run has cost {about}${in_this_run:.2f}, and its cap is ${run_cap:g}"
            return f"Stopped: {cost}.{advice if can_retry else ''}"
        if self.cap and spent >= self.cap:
            return (
                f"Stopped: this thread has cost {about}${spent:.2f}, and its cap is ${self.cap:g}. "
                f"Raise it with `/budget DOLLARS`{', then send `/retry`' if can_retry else ''}."
            )
        return None

    def _uncounted(self, ctx: Context, step: PreStep) -> str | None:
        """The reason to stop if a cap is set and the model has no price.

        Only a reply tells whether it has one, so a turn's first request always goes out.
        """
        if step.number == 1 or not (self.cap or self._settings.max_run_cost):
            return None
        model = ctx[Options].get("model")
        if _last_reply_was_priced(ctx[Session]) or self._is_local(model):
            return None
        lifting = "leave out --max-cost" if self._settings.max_run_cost else "send `/budget off`"
        return (
            f"Stopped: the cost of {model} is not known, so the cap cannot be kept. Give its "
            f"provider a `price` in config.toml, or {lifting}."
        )

    def _is_local(self, model: str) -> bool:
        providers = self._ctx.get(Providers)
        known = providers.known() if providers else ()
        return any(each.local and model.startswith(f"{each.name}/") for each in known)


def _last_reply_was_priced(session: Session) -> bool:
    for record in reversed(session.records):
        match record.event:
            case Usage(aside=False, cost=cost):
                return cost is not None
            case Replied():
                return False  # the server reported no usage
    return True


def _lacks_usage(session: Session) -> bool:
    """Whether a request that did not fail has no usage: the server gave none, or a kill came."""
    is_open = False
    for record in session.records:
        match record.event:
            case RequestSent() if is_open:
                return True
            case RequestSent():
                is_open = True
            case Usage(aside=False) | RequestFailed():
                is_open = False
    return is_open


def _dollars(text: str) -> float | None:
    if text.lower() == "off":
        return None
    with suppress(ValueError):
        if 0 < float(text.strip("$")) < math.inf:
            return float(text.strip("$"))
    raise Failure("Give the cap in dollars, as in `/budget 5`, or send `/budget off`.")


def apply(ctx: Context, settings: Settings) -> None:
    session = ctx[Session]
    spending = Spending(ctx, settings)
    ctx.on(Usage)(spending.count)
    ctx.on(Status)(lambda _: {"Cost": spending.describe()})
    spending.guard(ctx)
    if commands := ctx.get(Commands):

        @commands.add(ctx, hint="dollars, or off")
        async def budget(text: str) -> str:
            """Show what this thread has cost, or set its cap"""
            if text.strip():
                session.append(CapSet(_dollars(text.strip())))
            return spending.describe()
