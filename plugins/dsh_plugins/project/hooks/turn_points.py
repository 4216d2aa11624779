"""The hooks at the start of a session, at a prompt, and when the model wants to stop."""

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.setup_files import Complaints
from dsh_acp.seams.agent import PreStep, Submit, TurnStopping
from dsh_acp.seams.events import (
    Compacting,
    Notice,
    Reminder,
    Replied,
    RequestSent,
    StopReason,
    TurnEnded,
    Unfinished,
)
from dsh_acp.seams.messages import Prefix, text_of
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening
from dsh_acp.seams.subagents import Delegate
from dsh_plugins.project.hooks.runner import Runner
from dsh_plugins.project.hooks.settings import Hook

MAX_REFUSALS_TO_STOP = 8

_START = "session-start hook"


class TurnPoints:
    def __init__(self, ctx: Context, runner: Runner) -> None:
        self._ctx, self._session, self._runner = ctx, ctx[Session], runner
        self._complaints = Complaints(self._session)
        self._source = (
            "resume" if ctx[Opening].id and self._session.last(RequestSent) else "startup"
        )
        self._started: set[Hook] = set()
        told = (r.text for r in reversed(self._session.all(Reminder)) if r.source == _START)
        self._start_context = next(told, "")
        self._refusals_to_stop = 0
        ctx.on(TurnEnded)(self._forget_turn)
        ctx.wrap(PreStep)(self._before_step)
        ctx.wrap(TurnStopping)(self._before_stopping)
        if not self._session.is_subagent:  # whose session and prompts are not the user's
            ctx.on(Compacting)(self._note_compaction)
            ctx.wrap(Submit)(self._submit)
            ctx.wrap(Assemble)(self._assemble)
            ctx[Prompt].fact(ctx, _START, self._standing_context)

    async def _submit(self, point: Submit, next: Next[None]) -> None:
        for problem in self._runner.loaded.problems:
            self._complaints.tell(problem)
        await self._start()
        prompt = point.prompt.typed or text_of(point.prompt.content)
        outcome = await self._runner.fire("UserPromptSubmit", {"prompt": prompt})
        if outcome.decision != "deny":
            self._runner.tell_model(outcome.context)
            await next()
        elif not outcome.halts:
            self._session.append(Notice(f"A hook blocked this prompt. {outcome.reason}", "warning"))

    async def _start(self) -> None:
        # At the first prompt, so that a thread that was only opened runs nothing.
        due = [
            h
            for h in self._runner.matching("SessionStart", [self._source])
            if h not in self._started
        ]
        outcome = await self._runner.run(due, {"source": self._source})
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
        if not self._runner.halted:
            return await next()
        self._session.append(Unfinished("blocked"))
        return "end_turn"

    async def _before_stopping(self, stopping: TurnStopping, next: Next[None]) -> None:
        await next()
        session = self._session
        goes_on = session.transcript.awaits_reply or session.transcript.prompts
        if goes_on or self._runner.halted or not stopping.steps:
            return
        last = session.last(Replied)
        details = {
            "stop_hook_active": self._refusals_to_stop > 0,
            "last_assistant_message": last.message.text if last else "",
        }
        if task := self._ctx.get(Delegate):
            outcome = await self._runner.fire_for_subagent("SubagentStop", task, details)
        else:
            outcome = await self._runner.fire("Stop", details)
        if outcome.halts or not (outcome.decision == "deny" or outcome.context):
            return
        self._refusals_to_stop += 1
        if self._refusals_to_stop > MAX_REFUSALS_TO_STOP:
            text = f"A hook kept the turn going {MAX_REFUSALS_TO_STOP} times, which is the limit."
            session.append(Notice(text, "warning"))
        else:
            said = f"{outcome.reason}\n{outcome.context}".strip()
            text = f"A hook says to go on. {said}".strip()
            session.append(Notice(text))
            session.append(Reminder("hooks", text, wakes=True))

    def _note_compaction(self, event: Compacting) -> None:
        if event.status == "completed":
            self._source, self._started = "compact", set()

    def _forget_turn(self, _: TurnEnded) -> None:
        self._runner.halted, self._refusals_to_stop = False, 0
