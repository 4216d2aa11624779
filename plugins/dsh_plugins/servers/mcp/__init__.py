"""MCP servers from the config, `.mcp.json` and the editor. A session without any loads no more."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import field

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.http import Http
from dsh_acp.seams.images import Images
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.providers import FindAccounts, SignIn
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened, Opening
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust, TrustChanged
from dsh_acp.seams.user import User
from dsh_plugins.servers.mcp.config import Server

if TYPE_CHECKING:
    from dsh_plugins.servers.mcp.pool import Pool

needs = (
    Boundary,
    Commands,
    Credentials,
    Home,
    Http,
    Opening,
    Options,
    Processes,
    Prompt,
    Session,
    Tools,
    Trust,
)
wants = (Images, User)


class Settings(Table, frozen=True):
    mcp: dict[str, Server] = field(default_factory=dict)


def apply(ctx: Context, settings: Settings) -> None:
    pool: Pool | None = None

    def trusted_file() -> Path | None:
        cwd = ctx[Session].local_cwd
        file = cwd / ".mcp.json"
        return file if os.path.isfile(file) and ctx[Trust].trusts_config(cwd) else None

    def refresh(_: object = None) -> None:
        nonlocal pool
        file = trusted_file()
        if pool or file or settings.mcp or ctx[Opening].mcp_servers:
            from dsh_plugins.servers.mcp.pool import Pool

            pool = pool or Pool(ctx)
            pool.follow(settings.mcp, file, ctx[Opening].mcp_servers)

    @ctx.on(FindAccounts)
    def offer_sign_ins(_: FindAccounts) -> list[tuple[str, SignIn]]:
        from dsh_plugins.servers.mcp.account import Account
        from dsh_plugins.servers.mcp.definitions import gather

        definitions = gather(ctx, settings.mcp, trusted_file(), ())[0]
        servers = ((name, definition.server) for name, definition in definitions.items())
        return [(name, Account(ctx, name, each)) for name, each in servers if Account.fits(each)]

    ctx.on(TurnStarted)(refresh)
    ctx.on(TrustChanged)(refresh)

    @ctx.wrap(Opened)
    async def connect(_: Opened, next: Next[None]) -> None:
        await next()
        refresh()

    @ctx.on(Checkup)
    async def check(_: Checkup) -> list[Finding]:
        refresh()
        return await pool.findings() if pool else []

    @ctx[Commands].add(ctx, hint="restart [NAME], login NAME or logout NAME")
    async def mcp(argument: str) -> str:
        """List the MCP servers, restart them, or sign in to one"""
        said = await pool.command(argument) if pool else ""
        return said or "There are no MCP servers. Those in `.mcp.json` need /trust."
