"""`/rewind`, `/undo`, `/redo` and `/recover`."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.changes import DEFAULT_BUDGET_MB, Changes
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.config import Home
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.tools import Tools
from dsh_plugins.changes.rewind.events import Restoring

if TYPE_CHECKING:
    from dsh_plugins.changes.rewind.travel import Travel

needs = (Changes, Commands, Files, Home, Processes, Session, Tools)


class Settings(Table, frozen=True):
    budget_mb: Annotated[int, Meta(ge=0)] = DEFAULT_BUDGET_MB
    """How much of commands' ignored output, such as builds, the workspace's store holds."""


def apply(ctx: Context, settings: Settings) -> None:
    session = ctx[Session]
    ctx[Changes].limit_copies(ctx, settings.budget_mb)

    @cache
    def travel() -> "Travel":
        from dsh_plugins.changes.rewind.travel import Travel

        return Travel(ctx)

    @ctx.wrap(Opened)
    async def settle_a_killed_rewind(_: Opened, next: Next[None]) -> None:
        await next()
        if restoring := session.last(Restoring):
            await travel().settle(restoring)

    async def rewind(text: str) -> str | None:
        return await travel().rewind(text)

    async def undo(text: str) -> None:
        await travel().undo(text)

    async def redo(_: str) -> None:
        await travel().redo()

    for run, about, hint in (
        (rewind, "List the turns, or go back to before one", "N, N files or N conversation"),
        (
            undo,
            "Take back the last turn, or a file or hunk",
            "PATH[:LINE], files, conversation or rest",
        ),
        (redo, "Take back the last /undo or /rewind", ""),
    ):
        ctx[Commands].register(ctx, SlashCommand(run.__name__, about, run, hint, when_idle=True))

    @ctx[Commands].add(ctx, hint="a file or folder, or nothing for a list")
    async def recover(text: str) -> str:
        """Bring back what a rewind or the agent removed or overwrote"""
        from dsh_plugins.changes.rewind import recovery

        return await recovery.recover(ctx, text)
