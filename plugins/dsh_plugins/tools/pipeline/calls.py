"""A call's way from arguments to a logged result.

Whatever goes wrong in a tool becomes a failed result for the model. Only a log that cannot be
written stops the turn, so nothing takes effect unrecorded.
"""

import json
import logging
from collections.abc import Mapping
from pathlib import Path

import anyio
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure, did_you_mean
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Location, ToolCalled, ToolFinished, ToolKind, ToolStarted
from dsh_acp.seams.messages import Text, ToolCall
from dsh_acp.seams.session import Session
from dsh_acp.seams.store import StoreError
from dsh_acp.seams.tools import (
    Approve,
    Batch,
    Call,
    Execute,
    Intent,
    PostExecute,
    PreExecute,
    Result,
    Tool,
    ToolError,
    Verdict,
)

log = logging.getLogger(__name__)

MAX_NESTING = 50

UnderWay = dict[str, anyio.CancelScope]


class Prepared(Struct, frozen=True):
    call: Call
    kind: ToolKind
    intent: Intent | Result
    """A result, if preparing failed."""

    @property
    def can_overlap(self) -> bool:
        return isinstance(self.intent, Intent) and not (
            self.intent.has_effects or self.intent.alone
        )


class OrderedBatch(Batch):
    def __init__(self, ctx: Context, tools: Mapping[str, Tool], under_way: UnderWay) -> None:
        self._ctx, self._tools, self._under_way = ctx, tools, under_way
        self._queue = anyio.Lock(fast_acquire=True)
        self._overlapping: set[anyio.Event] = set()

    async def call(self, call: ToolCall, parent: str | None = None) -> Result:
        async with self._queue:
            prepared = await self._prepare(call, parent)
            if not prepared.can_overlap:
                if earlier := list(self._overlapping):
                    for finished in earlier:
                        await finished.wait()
                    # It may depend on those calls, as an edit does on a read.
                    prepared = await self._prepare(call, parent)
                return await carry_out(self._ctx, prepared, self._under_way)
            self._overlapping.add(finished := anyio.Event())
        try:
            return await carry_out(self._ctx, prepared, self._under_way)
        finally:
            self._overlapping.remove(finished)
            finished.set()

    async def _prepare(self, asked: ToolCall, parent: str | None) -> Prepared:
        call, tool = Call(asked.id, asked.name, {}, parent), self._tools.get(asked.name)
        try:
            call = Call(asked.id, asked.name, _parse(asked.arguments), parent)
            if tool is None:
                hint = did_you_mean(call.name, self._tools)
                raise ToolError(f"There is no tool `{call.name}`.{hint}")
            return Prepared(call, tool.kind, await tool.prepare(call))
        except Exception as error:
            return Prepared(call, tool.kind if tool else "other", _failed(error))


async def carry_out(ctx: Context, prepared: Prepared, under_way: UnderWay) -> Result:
    session, call, intent = ctx[Session], prepared.call, prepared.intent
    session.append(card := _card(prepared, session))
    result = Result.of("The user stopped this call.", failed=True)
    try:
        with under_way.setdefault(call.id, anyio.CancelScope()):
            try:
                result = (
                    intent if isinstance(intent, Result) else await _run(ctx, call, intent, card)
                )
            except Exception as error:
                result = _failed(error)
            session.append(
                ToolFinished(call.id, result.content, result.failed, result.exit_code, result.note)
            )
    finally:
        del under_way[call.id]
        if stopped := session.transcript.stopping(call.id):
            session.append(stopped)
    return result


async def _run(ctx: Context, call: Call, intent: Intent, card: ToolCalled) -> Result:
    async def cautious() -> Verdict:
        return Verdict("ask" if intent.has_effects or intent.hosts else "allow")

    async def nobody_to_ask() -> Verdict:
        return Verdict("deny", "This call needs approval, and no plugin is there to ask for it.")

    async def execute() -> Result:
        outcome = await intent.run()
        return outcome if isinstance(outcome, Result) else Result.of(outcome)

    async def as_it_is() -> Result:
        return result

    verdict = await ctx.run(PreExecute(call, intent), cautious)
    if verdict.decision == "ask":
        verdict = await ctx.run(Approve(card, verdict), nobody_to_ask)
    if verdict.decision != "allow":
        return Result(
            (Text(verdict.reason or "This call is not allowed."),), failed=True, refused=True
        )
    ctx[Session].append(ToolStarted(call.id))
    if intent.has_effects:
        await ctx[Session].sync()
    await anyio.lowlevel.checkpoint_if_cancelled()
    result = await ctx.run(Execute(call, intent), execute)
    return await ctx.run(PostExecute(call, intent), as_it_is)


def _parse(arguments: str) -> Json:
    try:
        parsed = json.loads(arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(parsed, dict) or _is_deeper(parsed, MAX_NESTING):
        raise ToolError(f"The arguments must be a JSON object, at most {MAX_NESTING} levels deep.")
    return parsed


def _is_deeper(value: object, levels: int) -> bool:
    inner = list(value.values()) if isinstance(value, dict) else value
    return isinstance(inner, list) and (not levels or any(_is_deeper(v, levels - 1) for v in inner))


def _card(prepared: Prepared, session: Session) -> ToolCalled:
    call, kind, intent = prepared.call, prepared.kind, prepared.intent
    if isinstance(intent, Result):
        return ToolCalled(call.id, call.name, call.name, kind, call.arguments, call.parent)
    kind = intent.kind or kind
    paths = intent.writes or (intent.reads if kind == "read" else ())
    return ToolCalled(
        call.id,
        call.name,
        intent.title,
        kind,
        call.arguments,
        call.parent,
        locations=tuple(Location(str(session.local(path)), intent.line) for path in paths),
        diffs=tuple(
            structs.replace(d, path=str(session.local(Path(d.path)))) for d in intent.diffs
        ),
        detail=intent.detail,
        workdir=str(intent.command.workdir) if intent.command else None,
    )


def _failed(error: Exception) -> Result:
    if isinstance(error, OSError) and error.strerror:
        place = f": {error.filename}" if error.filename else ""
        return Result.of(error.strerror + place, failed=True)
    failure = Failure.of(error)
    if isinstance(failure, StoreError):
        raise failure
    if failure.__cause__:
        log.error("a tool failed", exc_info=failure.__cause__)
    return Result.of(str(failure), failed=True)
