"""The `subagent` tool."""

from typing import Annotated

from msgspec import Meta, structs

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Event, ToolCalled
from dsh_acp.seams.jobs import Jobs
from dsh_acp.seams.messages import Text, new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate, Subagents
from dsh_acp.seams.tools import Call, Intent, Result, ToolError, Tools, Whole

needs = (Tools, Session, Subagents)
wants = (Jobs,)


class Resumable(Event, frozen=True):
    """A subagent has answered, and can be sent a follow-up."""

    type = "subagent/resumable"
    number: int
    """Of the call that started it, among those that start subagents. A replay gets the same."""
    session: str
    agent: str


def apply(ctx: Context) -> None:
    tools, subagents, session = ctx[Tools], ctx[Subagents], ctx[Session]
    if not subagents.available:
        return

    def doing(task: Delegate) -> Intent:
        async def run() -> Result | str:
            is_follow_up, is_isolated = bool(task.session), bool(task.isolation)
            answer = await subagents.run(task)
            if is_follow_up or is_isolated or not task.session:  # an isolated copy is gone by now
                return answer
            calls = [call.id for call in session.all(ToolCalled) if call.name == "subagent"]
            number = calls.index(task.call_id) + 1
            session.append(Resumable(number, task.session, task.agent))

            async def load() -> str:
                return answer

            text = f"{answer}\n\n(For a follow-up, pass resume={number}.)"
            return Result((Text(text),), whole=Whole(answer, load))

        return Intent(f"Subagent: {task.description}", run)

    def following_up(task: Delegate, number: int) -> Delegate:
        earlier = {child.number: child for child in session.all(Resumable)}
        if number not in earlier:
            known = ", ".join(map(str, earlier)) or "none"
            raise ToolError(f"Subagent {number} cannot be resumed. Those that can: {known}.")
        if task.fork or task.isolation:
            raise ToolError("A subagent goes on as it began: leave out `fork` and `isolation`.")
        return structs.replace(task, session=earlier[number].session, agent=earlier[number].agent)

    @tools.add(ctx)
    async def subagent(
        call: Call,
        description: Annotated[str, Meta(description="A few words")],
        prompt: str,
        run_in_background: bool = False,
        agent: str = "",
        fork: Annotated[bool, Meta(description="Give it this conversation")] = False,
        isolation: Annotated[
            str, Meta(description="`worktree`, or a target's name: it returns a patch")
        ] = "",
        resume: int | None = None,
        model: Annotated[str, Meta(description="Only if the user names one")] = "",
    ) -> Intent:
        """Hand a task to another agent, which sees only `prompt`, and get its answer. Use it for
        wide searches and independent work. Several in one step run in parallel."""
        task = Delegate(call.id, description, prompt, agent, fork, isolation, model=model)
        if resume:
            task = following_up(task, resume)
        if not run_in_background:
            return doing(task)
        if (jobs := ctx.get(Jobs)) is None:
            raise ToolError("Background jobs are switched off.")
        task = structs.replace(task, call_id=new_call_id())

        async def work(_: object) -> str:
            own_card = Call(task.call_id, call.name, call.arguments, parent=call.id)
            result = await tools.perform(own_card, "other", doing(task))
            return f"{'Failed' if result.failed else 'Done'}.\n{result.text}"

        async def start() -> str:
            return jobs.start(description, work, within_turn=True)

        return Intent(f"Start in the background: {description}", start)
