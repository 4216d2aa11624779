"""MCP servers from the config, `.mcp.json` and the editor. A session without any loads no more."""

from typing import TYPE_CHECKING

from msgspec import field

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.lib.naming import named
from dsh_acp.lib.setup_files import claude_plugins, label_of
from dsh_acp.lib.setup_places import SERVERS, project_files, users_server_files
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
from dsh_acp.seams.setup import FindSetupFiles
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust, TrustChanged
from dsh_acp.seams.user import User
from dsh_plugins.servers.mcp.config import Server

if TYPE_CHECKING:
    from dsh_plugins.servers.mcp.lists import Lists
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

    def lists() -> "Lists | None":
        cwd = ctx[Session].local_cwd
        if not (project_files(cwd, *SERVERS) or users_server_files() or claude_plugins(ctx)):
            return None
        from dsh_plugins.servers.mcp.lists import read_lists

        return read_lists(ctx)

    def refresh(_: object = None) -> None:
        nonlocal pool
        listed = lists()
        if (
            pool
            or (listed and (listed.servers or listed.problems))
            or settings.mcp
            or ctx[Opening].mcp_servers
        ):
            from dsh_plugins.servers.mcp.pool import Pool

            pool = pool or Pool(ctx)
            pool.follow(settings.mcp, listed, ctx[Opening].mcp_servers)

    @ctx.on(FindAccounts)
    def offer_sign_ins(_: FindAccounts) -> list[tuple[str, SignIn]]:
        from dsh_plugins.servers.mcp.account import Account
        from dsh_plugins.servers.mcp.definitions import gather

        definitions = gather(ctx, settings.mcp, lists(), ())[0]
        servers = ((name, definition.server) for name, definition in definitions.items())
        return [(name, Account(ctx, name, each)) for name, each in servers if Account.fits(each)]

    ctx.on(FindSetupFiles)(lambda _: listed.files if (listed := lists()) else None)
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
        listed = lists()
        waiting = [file.path for file in listed.files if file.obstacle] if listed else []
        if waiting and not said:
            names = named(label_of(ctx[Session], path) for path in waiting)
            return f"There are no MCP servers. Those in {names} need /trust."
        return said or "There are no MCP servers."
