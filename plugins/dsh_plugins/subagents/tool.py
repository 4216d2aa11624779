"""The `subagent` tool."""

from typing import Annotated

from msgspec import Meta, structs

from dsh_acp.kernel import Context
from dsh_acp.seams.jobs import Jobs
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.subagents import Delegate, Subagents
from dsh_acp.seams.tools import Call, Intent, ToolError, Tools

needs = (Tools, Subagents)
wants = (Jobs,)


def apply(ctx: Context) -> None:
    tools, subagents = ctx[Tools], ctx[Subagents]
    if not subagents.available:
        return

    def doing(task: Delegate) -> Intent:
        return Intent(f"Subagent: {task.description}", lambda: subagents.run(task))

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
    ) -> Intent:
        """Hand a task to another agent, which sees only `prompt`, and get its answer. Use it for
        wide searches and independent work. Several in one step run in parallel."""
        task = Delegate(call.id, description, prompt, agent, fork, isolation)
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
