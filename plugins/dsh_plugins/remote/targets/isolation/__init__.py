"""Isolated subagents. Each works in a copy, here or on a target, and leaves a patch."""

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate
from dsh_acp.seams.tools import Tools
from dsh_plugins.remote import targets

needs = (Options, Processes, Prompt, Session, Tools, targets.Settings)


def apply(ctx: Context) -> None:
    addresses = ctx[targets.Settings].targets

    @ctx.wrap(Delegate)
    async def isolate(task: Delegate, next: Next[str]) -> str:
        if task.isolation != "worktree" and task.isolation not in addresses:
            return await next()
        from dsh_plugins.remote.targets.isolation.isolated_task import IsolatedTask

        return await IsolatedTask(ctx, task, next).run(addresses.get(task.isolation))

    async def listing() -> str:
        return f"A subagent's `isolation` can name these targets: {', '.join(addresses)}."

    if addresses:
        ctx[Prompt].fact(ctx, "targets", listing)
