"""`/diff`: a session's own hunks, as one patch."""

from dsh_acp.kernel import Context
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session

needs = (Changes, Commands, Files, Session)


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="--stat, or files and folders")
    async def diff(text: str) -> str:
        """Show what this thread changed"""
        from dsh_plugins.changes.diff.report import report

        return await report(ctx, text)
