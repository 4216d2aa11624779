"""A call's way from arguments to a logged result.

Whatever goes wrong in a tool becomes a failed result for the model. Only a log that cannot be
written stops the turn, so nothing takes effect unrecorded.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure, did_you_mean
from dsh_acp.lib.secrets.events import masked
from dsh_acp.seams.events import Diff, Location, ToolCalled, ToolFinished, ToolKind, ToolStarted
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
    Translate,
    Verdict,
)
from dsh_plugins.agent.pipeline import arguments
from dsh_plugins.agent.pipeline.outcomes import checked, outcome_of

log = logging.getLogger(__name__)

KINDS_WITH_EFFECTS = ("edit", "delete", "move", "execute")

UnderWay = dict[str, anyio.CancelScope]


class Translated(Struct, frozen=True):
    call: Call
    remarks: tuple[str, ...] = ()
    failure: Result | None = None


class Prepared(Struct, frozen=True):
    call: Call
    kind: ToolKind
    intent: Intent | Result
    """A result, if preparing failed."""
    remarks: tuple[str, ...] = ()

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
            translated = await self._translate(call, parent)
            prepared = await self._prepare(translated)
            if not prepared.can_overlap:
                if earlier := list(self._overlapping):
                    for finished in earlier:
                        await finished.wait()
                    # It may depend on those calls, as an edit does on a read.
                    prepared = await self._prepare(translated)
                return await carry_out(self._ctx, prepared, self._under_way)
            finished = anyio.Event()
            self._overlapping.add(finished)
        try:
            return await carry_out(self._ctx, prepared, self._under_way)
        finally:
            self._overlapping.remove(finished)
            finished.set()

    async def _translate(self, asked: ToolCall, parent: str | None) -> Translated:
        point = Translate(Call(asked.id, asked.name, {}, parent))

        async def as_it_is() -> Call:
            # Middleware gets the values that the tool will. `_prepare` reports what does not fit.
            with suppress(KeyError, ToolError):
                fitting = arguments.conform(point.call.arguments, self._tools[point.call.name])
                return structs.replace(point.call, arguments=fitting)
            return point.call

        try:
            given = arguments.parse(asked.arguments, self._tools.get(asked.name))
            point.call = Call(asked.id, asked.name, given, parent)
            call = await self._ctx.run(point, as_it_is)
        except Exception as error:
            return Translated(point.call, failure=_failed(error))
        return Translated(call, tuple(point.remarks))

    async def _prepare(self, translated: Translated) -> Prepared:
        call = translated.call
        tool = self._tools.get(call.name)
        kind = tool.kind if tool else "other"
        if translated.failure:
            return Prepared(call, kind, translated.failure)
        try:
            if tool is None:
                hint = did_you_mean(call.name, self._tools)
                raise ToolError(f"There is no tool `{call.name}`.{hint}")
            call = structs.replace(call, arguments=arguments.conform(call.arguments, tool))
            intent = checked(await tool.prepare(call), tool)
            if (intent.kind or kind) in KINDS_WITH_EFFECTS and not intent.has_effects:
                intent = structs.replace(intent, effect=f"the tool {call.name}")
        except Exception as error:
            return Prepared(call, kind, _failed(error))
        return Prepared(call, kind, intent, translated.remarks)


async def carry_out(ctx: Context, prepared: Prepared, under_way: UnderWay) -> Result:
    session, call, intent = ctx[Session], prepared.call, prepared.intent
    card = _card(prepared, session)
    session.append(card)
    card = masked(card)  # the question shows it too
    result = Result.of("The user stopped this call.", failed=True)
    try:
        with under_way.setdefault(call.id, anyio.CancelScope()):
            try:
                result = (
                    intent if isinstance(intent, Result) else await _run(ctx, call, intent, card)
                )
            except Exception as error:
                result = _failed(error)
            remarks = (Text(f"({remark})") for remark in prepared.remarks)
            result = structs.replace(result, content=(*result.content, *remarks))
            outcome = (result.content, result.failed, result.exit_code, result.note)
            end = ToolFinished(call.id, *outcome, statuses=result.statuses, refused=result.refused)
            session.append(end)
    finally:
        del under_way[call.id]
        if stopped := session.transcript.stopping(call.id):
            session.append(stopped)
    return result


async def _run(ctx: Context, call: Call, intent: Intent, card: ToolCalled) -> Result:
    by_default = Verdict("ask" if intent.has_effects or intent.hosts else "allow")

    async def cautious() -> Verdict:
        return by_default

    async def nobody_to_ask() -> Verdict:
        return Verdict("deny", "This call needs approval, and no plugin is there to ask for it.")

    async def execute() -> Result:
        return await outcome_of(intent.run)

    async def as_it_is() -> Result:
        return result

    verdict = await ctx.run(PreExecute(call, intent, by_default), cautious)
    if verdict.decision == "ask":
        verdict = await ctx.run(Approve(card, verdict, call, intent), nobody_to_ask)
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


def _card(prepared: Prepared, session: Session) -> ToolCalled:
    call, kind, intent = prepared.call, prepared.kind, prepared.intent
    if isinstance(intent, Result):
        return ToolCalled(call.id, call.name, call.name, kind, call.arguments, call.parent)
    kind = intent.kind or kind
    paths = intent.writes or (intent.reads if kind == "read" else ())
    # Zed would open a folder as a hidden worktree.
    paths = tuple(path for path in paths if not os.path.isdir(session.local(path)))
    return ToolCalled(
        call.id,
        call.name,
        intent.title,
        kind,
        call.arguments,
        call.parent,
        locations=tuple(Location(str(session.local(path)), intent.line) for path in paths),
        diffs=tuple(_local(diff, session) for diff in intent.diffs),
        detail=intent.detail,
        workdir=str(intent.command.workdir) if intent.command else None,
        command=intent.command.line if intent.command else "",
        restores=intent.restores,
    )


def _local(diff: Diff, session: Session) -> Diff:
    moved_from = diff.moved_from and str(session.local(Path(diff.moved_from)))
    return structs.replace(diff, path=str(session.local(Path(diff.path))), moved_from=moved_from)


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
