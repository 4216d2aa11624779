"""Isolated subagents. Each works in a copy, here or on a target, and leaves a patch."""

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.events import Event, Notice, Reminder
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.subagents import Delegate
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.worktrees import Worktrees
from dsh_plugins.remote import targets

needs = (Options, Processes, Prompt, Session, Tools, Worktrees, targets.Settings)


class Isolated(Event, frozen=True):
    """A subagent begins work in a copy. A second such event follows once its work is collected."""

    type = "subagent/copy"
    lasting = True
    description: str
    place: str
    is_settled: bool = False


def apply(ctx: Context) -> None:
    addresses = ctx[targets.Settings].targets

    @ctx.wrap(Delegate)
    async def isolate(task: Delegate, next: Next[str]) -> str:
        if task.isolation != "worktree" and task.isolation not in addresses:
            return await next()
        from dsh_plugins.remote.targets.isolation.isolated_task import IsolatedTask

        return await IsolatedTask(ctx, task, next).run(addresses.get(task.isolation))

    @ctx.wrap(Opened)
    async def name_what_a_kill_left(_: Opened, next: Next[None]) -> None:
        await next()
        session = ctx[Session]
        for copy in {copy.place: copy for copy in session.all(Isolated)}.values():
            if not copy.is_settled:
                text = (
                    f"The agent ended while the subagent {code(copy.description)} was at work. "
                    f"What it had done is kept in {code(copy.place)}."
                )
                session.append(Notice(text, "warning"))
                session.append(Reminder("isolation", text))
                session.append(Isolated(copy.description, copy.place, is_settled=True))

    async def listing() -> str:
        return f"A subagent's `isolation` can name these targets: {', '.join(addresses)}."

    if addresses:
        ctx[Prompt].fact(ctx, "targets", listing)
