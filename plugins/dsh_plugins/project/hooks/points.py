"""Where in a turn each kind of hook runs, and what its answer does there."""

from collections.abc import Sequence

import anyio
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import PreStep, Submit, TurnStopping
from dsh_acp.seams.changes import TouchUp
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import (
    Compacting,
    Notice,
    Reminder,
    Replied,
    RequestSent,
    StopReason,
    TurnEnded,
)
from dsh_acp.seams.messages import Prefix, Text, text_of
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening
from dsh_acp.seams.setup_files import Complaints
from dsh_acp.seams.tools import Call, Intent, PostExecute, PreExecute, Result, Verdict
from dsh_plugins.project.hooks.calls import as_claude_calls
from dsh_plugins.project.hooks.running import Decision, Outcome, run
from dsh_plugins.project.hooks.settings import Hook, Loaded

MAX_REFUSALS_TO_STOP = 8

_START = "session-start hook"
_AFTER_WORK = ("PostToolUse", "PostToolUseFailure", "Stop", "SubagentStop")
_STRICTEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow")
_MODES = {
    "plan": "plan",
    "read-only": "plan",
    "auto": "acceptEdits",
    "full-access": "bypassPermissions",
}


class Points:
    def __init__(self, ctx: Context, loaded: Loaded) -> None:
        self._ctx, self._session, self.loaded = ctx, ctx[Session], loaded
        self._is_subagent = bool(ctx[Opening].parent)
        self._complaints = Complaints(self._session)
        self._source = (
            "resume" if ctx[Opening].id and self._session.last(RequestSent) else "startup"
        )
        self._started: set[Hook] = set()
        told = (r.text for r in reversed(self._session.all(Reminder)) if r.source == _START)
        self._start_context = next(told, "")
        self._halted, self._refusals_to_stop = False, 0
        ctx.on(TurnEnded)(self._forget_turn)
        ctx.wrap(PreStep)(self._before_step)
        ctx.wrap(PreExecute)(self._before_call)
        ctx.wrap(PostExecute)(self._after_call)
        ctx.wrap(TurnStopping)(self._before_stopping)
        if not self._is_subagent:  # whose session and prompts are not the user's
            ctx.on(Compacting)(self._note_compaction)
            ctx.wrap(Submit)(self._submit)
            ctx.wrap(Assemble)(self._assemble)
            ctx[Prompt].fact(ctx, _START, self._standing_context)

    async def _submit(self, point: Submit, next: Next[None]) -> None:
        for problem in self.loaded.problems:
            self._complaints.tell(problem)
        await self._start()
        prompt = point.prompt.typed or text_of(point.prompt.content)
        outcome = await self._fire("UserPromptSubmit", {"prompt": prompt})
        if outcome.decision != "deny":
            self._tell_model(outcome.context)
            await next()
        elif not outcome.halts:
            self._session.append(Notice(f"A hook blocked this prompt. {outcome.reason}", "warning"))

    async def _start(self) -> None:
        # At the first prompt, so that a thread that was only opened runs nothing.
        due = [h for h in self._matching("SessionStart", [self._source]) if h not in self._started]
        outcome = await self._run(due, {"source": self._source})
        self._started.update(due)
        self._start_context = outcome.context or self._start_context
        if outcome.reason and not outcome.halts:
            self._session.append(Notice(outcome.reason, "warning"))

    async def _assemble(self, _: Assemble, next: Next[Prefix]) -> Prefix:
        if self._source == "compact":
            await self._start()
        return await next()

    async def _standing_context(self) -> str:
        return self._start_context

    async def _before_step(self, _: PreStep, next: Next[StopReason | None]) -> StopReason | None:
        return "end_turn" if self._halted else await next()

    async def _before_call(self, point: PreExecute, next: Next[Verdict]) -> Verdict:
        if (verdict := await next()).decision == "deny":
            return verdict
        outcome = await self._fire_for("PreToolUse", point.call, point.intent, {})
        self._tell_model(outcome.context)
        if outcome.decision == "deny":
            return Verdict("deny", f"A hook refused this call. {outcome.reason}".strip())
        if outcome.decision == "ask":
            return Verdict("ask", f"A hook asks about this. {outcome.reason}".strip())
        return Verdict("allow") if outcome.decision and not verdict.reason else verdict

    async def _after_call(self, point: PostExecute, next: Next[Result]) -> Result:
        result = await next()
        response: Json = {"success": not result.failed, "content": result.text}
        if point.intent.command:
            response |= {"stdout": result.text, "stderr": "", "interrupted": False}
        details = {"error": result.text} if result.failed else {"tool_response": response}
        event = "PostToolUseFailure" if result.failed else "PostToolUse"
        outcome = await self._fire_for(event, point.call, point.intent, details)
        if not (said := f"{outcome.reason}\n{outcome.context}".strip()):
            return result
        return structs.replace(result, content=(*result.content, Text(f"A hook says: {said}")))

    async def _before_stopping(self, stopping: TurnStopping, next: Next[None]) -> None:
        await next()
        session = self._session
        goes_on = session.transcript.awaits_reply or session.transcript.prompts
        if goes_on or self._halted or not stopping.steps:
            return
        details = {
            "stop_hook_active": self._refusals_to_stop > 0,
            "last_assistant_message": last.message.text if (last := session.last(Replied)) else "",
        }
        outcome = await self._fire("SubagentStop" if self._is_subagent else "Stop", details)
        if outcome.decision != "deny" or outcome.halts:
            return
        self._refusals_to_stop += 1
        if self._refusals_to_stop > MAX_REFUSALS_TO_STOP:
            text = f"A hook kept the turn going {MAX_REFUSALS_TO_STOP} times, which is the limit."
            session.append(Notice(text, "warning"))
        else:
            text = f"A hook says to go on. {outcome.reason}".strip()
            session.append(Notice(text))
            session.append(Reminder("hooks", text, wakes=True))

    async def _fire_for(self, event: str, call: Call, intent: Intent, details: Json) -> Outcome:
        if call.name.startswith("/"):
            return Outcome()  # the user's own command, such as a rewind, is no use of a tool
        outcomes = []
        for names, arguments in as_claude_calls(call, intent, self._session):
            about: Json = {"tool_name": names[0], "tool_input": arguments, "tool_use_id": call.id}
            if intent.writes and "tool_response" in details:
                file = {"filePath": arguments["file_path"]}
                about["tool_response"] = details["tool_response"] | file
            hooks = self._matching(event, names, arguments)
            outcomes.append(await self._run(hooks, details | about))
        outcome = _strictest(outcomes)
        # An "allow" for one file does not answer for the others.
        if outcome.decision == "allow" and any(each.decision != "allow" for each in outcomes):
            return structs.replace(outcome, decision=Outcome().decision)
        return outcome

    async def _fire(self, event: str, details: Json) -> Outcome:
        return await self._run(self._matching(event, ()), details)

    def _matching(self, event: str, names: Sequence[str], input: Json | None = None) -> list[Hook]:
        hooks = (hook for hook in self.loaded.hooks if hook.event == event)
        return list({h.handler.line: h for h in hooks if h.matches(names, input or {})}.values())

    async def _run(self, hooks: list[Hook], details: Json) -> Outcome:
        """They run side by side, and the strictest answer wins."""
        if not hooks:
            return Outcome()
        ctx, session = self._ctx, self._session
        payload = details | {
            "hook_event_name": hooks[0].event,
            "session_id": session.id,
            "transcript_path": f"{session.folder}.jsonl",
            "cwd": str(session.cwd),
            "permission_mode": _MODES.get(ctx[Options].get("mode"), "default"),
        }
        answers = dict.fromkeys(hooks, Outcome())

        async def ask(hook: Hook) -> None:
            answers[hook] = await run(ctx, hook, payload)

        async def ask_all() -> None:
            async with anyio.create_task_group() as running:
                for hook in hooks:
                    if hook.handler.background or hook.handler.async_rewake:
                        ctx.spawn(run, ctx, hook, payload)
                    else:
                        running.start_soon(ask, hook)

        if hooks[0].event in _AFTER_WORK:
            await ctx.run(TouchUp(details.get("tool_use_id", "")), ask_all)
        else:
            await ask_all()
        for outcome in answers.values():
            self._halted |= outcome.halts
            if outcome.message:
                session.append(Notice(outcome.message.strip(), "warning"))
        return _strictest(list(answers.values()))

    def _tell_model(self, context: str) -> None:
        if context:
            self._session.append(Reminder("hooks", context))

    def _note_compaction(self, event: Compacting) -> None:
        if event.status == "completed":
            self._source, self._started = "compact", set()

    def _forget_turn(self, _: TurnEnded) -> None:
        self._halted, self._refusals_to_stop = False, 0


def _strictest(outcomes: list[Outcome]) -> Outcome:
    given = {outcome.decision for outcome in outcomes}
    decision = next((d for d in _STRICTEST_FIRST if d in given), Outcome().decision)
    reasons = (o.reason for o in outcomes if o.decision == decision and decision in ("deny", "ask"))
    context = "\n".join(outcome.context for outcome in outcomes if outcome.context)
    return Outcome(decision, "\n".join(reasons), context, halts=any(o.halts for o in outcomes))
