"""`/commit`, which commits a session's own hunks, and `/pr`, which describes them."""

from dsh_acp.kernel import Context
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.files import Files
from dsh_acp.seams.llm import Llm
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

needs = (Changes, Commands, Files, Llm, Options, Processes, Session, Tools)


def apply(ctx: Context) -> None:
    async def commit(message: str) -> str:
        from dsh_plugins.changes.commit.committing import commit

        return await commit(ctx, message)

    async def pr(wishes: str) -> str:
        from dsh_plugins.changes.commit.pull_request import describe

        return await describe(ctx, wishes)

    about = "Commit this thread's changes, and nobody else's"
    hint = "a message, or nothing for a draft"
    ctx[Commands].register(ctx, SlashCommand("commit", about, commit, hint, when_idle=True))
    about = "Write a pull request's title and description"
    ctx[Commands].register(ctx, SlashCommand("pr", about, pr, "what to stress"))
