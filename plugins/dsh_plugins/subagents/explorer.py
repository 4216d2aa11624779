"""The built-in `explore` agent, which finds things out and can change nothing."""

from dsh_acp.kernel import Context
from dsh_acp.seams.subagents import AgentKind, Delegate, Subagents

needs = (Subagents,)

TOOLS = ("read", "glob", "grep", "lsp", "bash", "run_code")
INSTRUCTIONS = (
    "You explore, and cannot change anything. Search widely and in parallel, read only what you "
    "need, and answer with facts and their path:line. Say what you looked for and did not find."
)


def apply(ctx: Context) -> None:
    subagents = ctx[Subagents]

    async def explore(task: Delegate) -> str:
        task.instructions, task.may_use, task.read_only = INSTRUCTIONS, TOOLS.__contains__, True
        return await subagents.kinds[""].run(task)

    subagents.register(ctx, AgentKind("explore", "Searches and reads code. Read-only.", explore))
