"""Finding the hooks for an event, running them side by side, and adding up their answers."""

from collections.abc import Sequence

import anyio
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib.mode import mode_of
from dsh_acp.lib.patterns import Subject
from dsh_acp.seams.changes import TouchUp
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Notice, Prompted, Reminder
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate
from dsh_plugins.project.hooks.conditions import may_allow
from dsh_plugins.project.hooks.running import SECONDS, Decision, Outcome, run
from dsh_plugins.project.hooks.settings import Hook, Loaded

SLOW_SECONDS = 5
MAX_WAKES = 8

_AFTER_WORK = ("PostToolUse", "PostToolUseFailure", "Stop", "SubagentStop")
_STRICTEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow")
_MODES = {
    "plan": "plan",
    "read-only": "plan",
    "auto": "acceptEdits",
    "full-access": "bypassPermissions",
}


class Runner:
    def __init__(self, ctx: Context, loaded: Loaded) -> None:
        self._ctx, self._session, self.loaded = ctx, ctx[Session], loaded
        self.halted = False
        """Whether a hook has asked for the turn to end."""
        self._wakes = 0
        ctx.on(Prompted)(lambda _: setattr(self, "_wakes", 0))

    def matching(self, event: str, names: Sequence[str], call: Subject | None = None) -> list[Hook]:
        hooks = (hook for hook in self.loaded.hooks if hook.event == event)
        matching = (hook for hook in hooks if hook.matches(names, call or Subject()))
        return list({hook.handler.line: hook for hook in matching}.values())

    async def fire(self, event: str, details: Json, *names: str) -> Outcome:
        return await self.run(self.matching(event, names), details)

    async def fire_for_subagent(self, event: str, task: Delegate, details: Json) -> Outcome:
        kind = task.agent or "general-purpose"
        agent = {"agent_id": task.call_id, "agent_type": kind}
        return await self.fire(event, details | agent, kind)

    def start(self, event: str, details: Json, name: str) -> None:
        """Start an event's hooks in the background, and ignore their answers."""
        for hook in self.matching(event, [name]):
            self._ctx.spawn(run, self._ctx, hook, self.payload(event, details))

    def notify(self, kind: str, message: str, seconds: float, unless: anyio.Event) -> None:
        async def later() -> None:
            with anyio.move_on_after(seconds):
                await unless.wait()
                return
            self.start("Notification", {"notification_type": kind, "message": message}, kind)

        if self.matching("Notification", [kind]):
            self._ctx.spawn(later)

    def payload(self, event: str, details: Json) -> Json:
        return details | {
            "hook_event_name": event,
            "session_id": self._session.id,
            "transcript_path": f"{self._session.folder}.jsonl",
            "cwd": str(self._session.cwd),
            "permission_mode": _MODES.get(mode_of(self._ctx), "default"),
        }

    async def run(self, hooks: list[Hook], details: Json, call: Subject | None = None) -> Outcome:
        if not hooks:
            return Outcome()
        ctx, payload = self._ctx, self.payload(hooks[0].event, details)
        answers = dict.fromkeys(hooks, Outcome())

        async def ask(hook: Hook) -> None:
            async with anyio.create_task_group() as waiting:
                waiting.start_soon(self._show_if_slow, hook)
                answer = await run(ctx, hook, payload)
                waiting.cancel_scope.cancel()
            if answer.decision == "allow" and call and not may_allow(hook.handler.pattern, call):
                answer = structs.replace(answer, decision="")
            answers[hook] = answer

        async def ask_all() -> None:
            async with anyio.create_task_group() as running:
                for hook in hooks:
                    if hook.handler.background or hook.handler.async_rewake:
                        ctx.spawn(self._run_in_background, hook, payload)
                    else:
                        running.start_soon(ask, hook)

        if hooks[0].event in _AFTER_WORK:
            await ctx.run(TouchUp(details.get("tool_use_id", "")), ask_all)
        else:
            await ask_all()
        for outcome in answers.values():
            self.halted |= outcome.halts
            if outcome.message:
                self._session.append(Notice(outcome.message.strip(), "warning"))
        return strictest(list(answers.values()))

    def tell_model(self, context: str) -> None:
        if context:
            self._session.append(Reminder("hooks", context))

    async def _show_if_slow(self, hook: Hook) -> None:
        await anyio.sleep(SLOW_SECONDS)
        name, seconds = code(hook.handler.line), hook.handler.timeout or SECONDS
        text = f"Waiting for the {hook.event} hook {name}, for up to {seconds:g} s."
        self._session.append(Notice(text))

    async def _run_in_background(self, hook: Hook, payload: Json) -> None:
        outcome = await run(self._ctx, hook, payload)
        if outcome.message:
            self._session.append(Notice(outcome.message.strip(), "warning"))
        self.tell_model(outcome.context)
        if hook.handler.async_rewake and outcome.decision == "deny":
            self._wakes += 1  # a `Stop` hook that always fails would never let the model rest
            text = f"A hook says: {outcome.reason}"
            self._session.append(Reminder("hooks", text, wakes=self._wakes <= MAX_WAKES))


def strictest(outcomes: list[Outcome]) -> Outcome:
    """Merge the hooks' outcomes. The strictest decision wins, and so does the last rewrite."""
    given = {outcome.decision for outcome in outcomes}
    decision = next((d for d in _STRICTEST_FIRST if d in given), Outcome().decision)
    reasons = (o.reason for o in outcomes if o.decision == decision and decision in ("deny", "ask"))
    rewrites = [o.updated_input for o in outcomes if o.updated_input is not None]
    outputs = [o.updated_output for o in outcomes if o.updated_output is not None]
    return Outcome(
        decision,
        "\n".join(reasons),
        "\n".join(outcome.context for outcome in outcomes if outcome.context),
        halts=any(outcome.halts for outcome in outcomes),
        updated_input=rewrites[-1] if rewrites else None,
        updated_output=outputs[-1] if outputs else None,
    )
