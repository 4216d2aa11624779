"""MCP servers from the config, `.mcp.json` and the editor. A session without any loads no more."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import field

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.images import Images
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened, Opening
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust, TrustChanged

if TYPE_CHECKING:
    from dsh_plugins.project.mcp.pool import Pool

needs = (Commands, Opening, Processes, Prompt, Session, Tools, Trust)
wants = (Images,)


class Server(Table, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    type: str = ""
    """`stdio`, `http` or `sse`. It is needed only for the last."""
    enabled: bool = True


class Settings(Table, frozen=True):
    mcp: dict[str, Server] = field(default_factory=dict)


def apply(ctx: Context, settings: Settings) -> None:
    if ctx[Opening].parent:
        return  # a subagent is lent its parent's connections
    pool: Pool | None = None

    def refresh(_: object = None) -> None:
        nonlocal pool
        cwd = ctx[Session].local_cwd
        trusted = os.path.isfile(file := cwd / ".mcp.json") and ctx[Trust].trusts_config(cwd)
        if pool or trusted or settings.mcp or ctx[Opening].mcp_servers:
            pool = pool or import_module(".pool", __name__).Pool(ctx)
            pool.follow(settings.mcp, file if trusted else None, ctx[Opening].mcp_servers)

    ctx.on(TurnStarted)(refresh)
    ctx.on(TrustChanged)(refresh)

    @ctx.wrap(Opened)
    async def connect(_: Opened, next: Next[None]) -> None:
        await next()
        refresh()

    @ctx.wrap(Checkup)
    async def check(_: Checkup, next: Next[list[Finding]]) -> list[Finding]:
        refresh()
        return [*await next(), *(await pool.findings() if pool else ())]

    @ctx[Commands].add(ctx, hint="restart")
    async def mcp(argument: str) -> str:
        """List the MCP servers, or restart those that failed"""
        said = await pool.command(argument) if pool else ""
        return said or "There are no MCP servers. Those in `.mcp.json` need /trust."
