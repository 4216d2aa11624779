"""The hooks around a tool call.

`PreToolUse` runs before the call is prepared, so that a rewritten call is the only one that the
policy and the log see. For a call that changes several files it has to wait for the intent.
"""

import anyio
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import ToolFinished, TurnEnded
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import (
    AskUser,
    Call,
    Intent,
    PostExecute,
    PreExecute,
    Result,
    Tools,
    Translate,
    Verdict,
)
from dsh_plugins.project.hooks.calls import as_claude_calls, is_one_claude_call
from dsh_plugins.project.hooks.conditions import subject_of
from dsh_plugins.project.hooks.runner import Runner, strictest
from dsh_plugins.project.hooks.running import Outcome

NOTIFY_AFTER_SECONDS = 6


class ToolPoints:
    def __init__(self, ctx: Context, runner: Runner) -> None:
        self._ctx, self._runner = ctx, runner
        self._answered: dict[str, Outcome] = {}
        ctx.wrap(Translate)(self._rewrite)
        ctx.wrap(PreExecute)(self._before_call)
        ctx.wrap(AskUser)(self._before_asking)
        ctx.wrap(PostExecute)(self._after_call)
        ctx.on(ToolFinished)(self._forget_call)
        ctx.on(TurnEnded)(lambda _: self._answered.clear())

    async def _rewrite(self, point: Translate, next: Next[Call]) -> Call:
        call = await next()
        tool = self._ctx[Tools].offered.get(call.name)
        if call.id in self._answered or tool is None or not is_one_claude_call(call, tool):
            return call
        outcome = self._answered[call.id] = await self._fire("PreToolUse", call, None, {})
        if outcome.updated_input is None or outcome.decision == "deny":
            return call
        # The hook writes Claude Code's arguments, so its call is translated as the model's was.
        rewritten = Translate(structs.replace(call, arguments=outcome.updated_input))

        async def as_it_is() -> Call:
            return rewritten.call

        call = await self._ctx.run(rewritten, as_it_is)
        point.remarks.append(f"A hook changed the arguments to {encode(call.arguments).decode()}")
        point.remarks += rewritten.remarks
        return call

    async def _before_call(self, point: PreExecute, next: Next[Verdict]) -> Verdict:
        verdict = await next()
        if verdict.decision == "deny":
            return verdict
        call, intent = point.call, point.intent
        outcome = self._answered.get(call.id)
        # A tool may turn out to write files that its arguments do not name.
        writes_others = bool(intent.writes) and "file_path" not in call.arguments
        if outcome is None or writes_others:
            late = _without_rewrite(await self._fire("PreToolUse", call, intent, {}))
            outcome = strictest([outcome, late]) if outcome else late
        self._runner.tell_model(outcome.context)
        if outcome.decision == "deny":
            return Verdict("deny", f"A hook refused this call. {outcome.reason}".strip())
        if outcome.decision == "ask":
            return Verdict("ask", f"A hook asks about this. {outcome.reason}".strip())
        return Verdict("allow") if outcome.decision and not verdict.reason else verdict

    async def _before_asking(self, point: AskUser, ask: Next[Verdict]) -> Verdict:
        outcome = await self._fire("PermissionRequest", point.call, point.intent, {})
        outcome = _without_rewrite(outcome)
        if outcome.decision == "deny":
            return Verdict("deny", f"A hook refused this call. {outcome.reason}".strip())
        if outcome.decision == "allow" and not point.verdict.needs_user:
            return Verdict("allow")
        answered = anyio.Event()
        message = f"dsh-acp needs your permission: {point.card.title}"
        self._runner.notify("permission_prompt", message, NOTIFY_AFTER_SECONDS, unless=answered)
        try:
            return await ask()
        finally:
            answered.set()

    async def _after_call(self, point: PostExecute, next: Next[Result]) -> Result:
        result = await next()
        response: Json = {"success": not result.failed, "content": result.text}
        if point.intent.command:
            response |= {"stdout": result.text, "stderr": "", "interrupted": False}
        details = {"error": result.text} if result.failed else {"tool_response": response}
        event = "PostToolUseFailure" if result.failed else "PostToolUse"
        outcome = await self._fire(event, point.call, point.intent, details)
        if outcome.updated_output is not None:
            text = _output_text(outcome.updated_output, result.text)
            result = structs.replace(result, content=(Text(text),))
        said = f"{outcome.reason}\n{outcome.context}".strip()
        if not said:
            return result
        return structs.replace(result, content=(*result.content, Text(f"A hook says: {said}")))

    async def _fire(self, event: str, call: Call, intent: Intent | None, details: Json) -> Outcome:
        if call.by_user:
            return Outcome()
        outcomes, tool = [], self._ctx[Tools].offered.get(call.name)
        for names, arguments in as_claude_calls(call, intent, self._ctx[Session]):
            if tool and tool.full_name:
                names = (tool.full_name, *names)
            about: Json = {"tool_name": names[0], "tool_input": arguments, "tool_use_id": call.id}
            if intent and intent.writes and "tool_response" in details:
                file = {"filePath": arguments["file_path"]}
                about["tool_response"] = details["tool_response"] | file
            subject = subject_of(names, arguments, self._ctx[Session])
            hooks = self._runner.matching(event, names, subject)
            outcomes.append(await self._runner.run(hooks, details | about, subject))
        outcome = strictest(outcomes)
        # An "allow" for one file does not answer for the others.
        if outcome.decision == "allow" and any(each.decision != "allow" for each in outcomes):
            return structs.replace(outcome, decision=Outcome().decision)
        return outcome

    def _forget_call(self, finished: ToolFinished) -> None:
        self._answered.pop(finished.id, None)


def _output_text(updated: object, original: str) -> str:
    """A command's response has its text twice, and a hook may have changed only one of them."""
    match updated:
        case {"stdout": str(text)} if text != original:
            return text
        case {"content": str(text)} | {"stdout": str(text)} | str(text):
            return text
    return encode(updated).decode()


def _without_rewrite(outcome: Outcome) -> Outcome:
    """The call is in the log by now, so only the model can make another."""
    if outcome.updated_input is None or outcome.decision == "deny":
        return outcome
    reason = f"Call it again with: {encode(outcome.updated_input).decode()}"
    return structs.replace(outcome, decision="deny", reason=reason)
