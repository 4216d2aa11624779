"""`/rewind`, `/undo`, `/redo` and `/diff`, and the record of changed files that they rest on."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import TouchUp
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.config import Home
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Execute, MayWrite, Result, Tools

if TYPE_CHECKING:
    from dsh_plugins.sessions.rewind.recorder import Recorder
    from dsh_plugins.sessions.rewind.travel import Travel

needs = (Boundary, Commands, Files, Home, Processes, Session, Tools)
wants = (Target,)

OWN_CALL = "/rewind"
"""The name of the call that restores files. It records its own changes."""


def apply(ctx: Context) -> None:
    if ctx[Session].header.parent:
        return  # a subagent's calls pass through its parent's middleware

    @cache
    def recorder() -> "Recorder":
        made: Recorder = import_module(".recorder", __name__).Recorder(ctx)
        return made

    @cache
    def travel() -> "Travel":
        made: Travel = import_module(".travel", __name__).Travel(ctx)
        return made

    async def yes() -> bool:
        return True

    @ctx.wrap(Execute)
    async def record(point: Execute, next: Next[Result]) -> Result:
        call, intent = point.call, point.intent
        may_write = await ctx.run(MayWrite(intent.command), yes) if intent.command else False
        if may_write:
            return await recorder().around_command(call.id, next)
        if intent.writes and call.name != OWN_CALL:
            return await recorder().around_edit(call.id, intent.writes, next)
        return await next()

    @ctx.wrap(TouchUp)
    async def record_formatting(point: TouchUp, next: Next[None]) -> None:
        await recorder().around_touch_up(point.call, next)

    @ctx[Commands].add(ctx, hint="N, N files or N conversation")
    async def rewind(text: str) -> str | None:
        """List the turns, or go back to before one"""
        return await travel().rewind(text)

    @ctx[Commands].add(ctx, hint="files or conversation, for only that")
    async def undo(text: str) -> None:
        """Take back the last turn, and what it did to files"""
        await travel().undo(text)

    @ctx[Commands].add(ctx)
    async def redo(_: str) -> None:
        """Take back the last /undo or /rewind"""
        await travel().redo()

    @ctx[Commands].add(ctx)
    async def diff(_: str) -> str:
        """Show all that this session changed"""
        return str(await import_module(".diff", __name__).report(ctx[Session]))
