"""A session's connections. They start side by side, and a slow one holds up one request briefly."""

from collections.abc import Mapping, Sequence

import anyio

from dsh_acp.kernel import Context, Failure, Next, did_you_mean
from dsh_acp.lib.setup_files import Complaints
from dsh_acp.lib.wording import listed
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.commands import Commands, FindCommands
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.session import Session
from dsh_plugins.servers.mcp.config import Server
from dsh_plugins.servers.mcp.connection import McpConnection
from dsh_plugins.servers.mcp.definitions import Definition, gather
from dsh_plugins.servers.mcp.lists import Lists
from dsh_plugins.servers.mcp.offer import Offer
from dsh_plugins.servers.mcp.prompts import as_command

WAIT_SECONDS = 5


class Pool:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._complaints = ctx, Complaints(ctx[Session])
        self._connections: dict[str, McpConnection] = {}
        self._problems: list[str] = []
        self._must_wait = False
        self._prompts = ctx.branch()  # closed to withdraw the commands
        self._changed = anyio.Event()
        ctx.effect(self._prompts.close)
        ctx.spawn(self._keep_prompts_listed)
        ctx.on(FindCommands)(self._before_command)
        ctx.wrap(Assemble)(self._before_request)
        Offer(ctx, self._connections)

    def follow(
        self, configured: Mapping[str, Server], lists: Lists | None, editors: Sequence[Json]
    ) -> None:
        """Run exactly these servers. A server whose definition is unchanged keeps running."""
        wanted, self._problems = gather(self._ctx, configured, lists, editors)
        for name, connection in list(self._connections.items()):
            if wanted.get(name) != connection.definition or connection.can_now_connect:
                self._connections.pop(name).stop()
        for name in sorted(wanted.keys() - self._connections.keys()):
            self._start(name, wanted[name])

    async def command(self, argument: str) -> str:
        verb, _, name = argument.strip().partition(" ")
        match verb.lower(), name.strip():
            case "", "":
                pass
            case "restart", "":
                await self._restart(*self._connections.values())
            case "restart", name:
                await self._restart(self._named(name))
            case ("login" | "logout") as verb, name if name:
                await self._sign(verb, name)
            case _:
                raise Failure(
                    "Type /mcp, /mcp restart [NAME], /mcp login NAME or /mcp logout NAME."
                )
        await self._wait()
        states = (str(self._connections[name]) for name in sorted(self._connections))
        return "\n".join(f"- {line}" for line in (*states, *self._problems))

    async def findings(self) -> list[Finding]:
        await self._wait()
        fix = "Check its entry, and that the server itself works."
        found = []
        for name, connection in self._connections.items():
            advice = f"Run `dsh-acp login mcp:{name}`." if connection.need else fix
            found.append(Finding("mcp", str(connection), "" if connection.link else advice))
        return found + [Finding("mcp", problem, "Fix its entry.") for problem in self._problems]

    def _start(self, name: str, definition: Definition) -> None:
        self._connections[name] = McpConnection(self._ctx, name, definition, self._note_change)
        self._must_wait = True

    async def _restart(self, *connections: McpConnection) -> None:
        for connection in connections:
            connection.stop()
        with anyio.move_on_after(
            WAIT_SECONDS, shield=True
        ):  # the old one may hold a port or a lock
            for connection in connections:
                await connection.ended.wait()
        for connection in connections:
            self._start(connection.name, connection.definition)
        self._complaints = Complaints(self._ctx[Session])

    def _named(self, name: str) -> McpConnection:
        by_name = {known.lower(): each for known, each in self._connections.items()}
        if name.lower() not in by_name:
            raise Failure(f"There is no MCP server {code(name)}.{did_you_mean(name, by_name)}")
        return by_name[name.lower()]

    async def _sign(self, verb: str, name: str) -> None:
        from dsh_plugins.servers.mcp.dialog import InThread

        head, _, last = name.rpartition(" ")
        name, issuer = (head.strip(), last) if "://" in last else (name, "")
        connection = self._named(name)
        if connection.account is None:
            raise Failure(f"{code(name)} is a program or has its own token, so it has no sign-in.")
        connection.account.accepted_issuer = issuer
        change = connection.account.log_in if verb == "login" else connection.account.log_out
        await change(name, InThread(self._ctx[Session]))
        await self._restart(connection)

    def _note_change(self) -> None:
        self._changed.set()

    async def _keep_prompts_listed(self) -> None:
        while True:
            await self._changed.wait()
            self._changed = anyio.Event()
            await self._list_prompts()

    async def _list_prompts(self) -> None:
        await self._prompts.close()
        for name, connection in sorted(self._connections.items()):
            if link := connection.link:
                for prompt in link.prompts:
                    command = as_command(self._ctx, name, link.prompt, prompt)
                    self._ctx[Commands].register(self._prompts, command)

    async def _before_command(self, _: FindCommands) -> None:
        waiting = self._ctx[Session].transcript.prompts
        if any(prompt.typed.strip().startswith("/mcp__") for prompt in waiting):
            await self._wait()
            await self._list_prompts()

    async def _wait(self) -> None:
        with anyio.move_on_after(WAIT_SECONDS):
            for connection in list(self._connections.values()):
                await connection.settled.wait()
        self._must_wait = False

    async def _before_request(self, _: Assemble, next: Next[Prefix]) -> Prefix:
        if self._must_wait:
            await self._wait()
        for problem in self._problems:
            self._complaints.tell(problem)
        for connection in self._connections.values():
            if connection.need:
                self._complaints.tell(str(connection))
            elif connection.failure:
                self._complaints.tell(f"{connection} `/mcp restart` tries again.")
            elif not connection.link:
                self._complaints.tell(f"{connection} Its tools will join when it is ready.")
            elif connection.link.has_too_many_tools:
                self._complaints.tell(f"{connection} It offers more, which are left out.")
            elif invalid := sorted(connection.link.invalid_tools):
                names = listed([code(name) for name in invalid], 5)
                self._complaints.tell(f"{connection} Left out, for an invalid definition: {names}.")
        return await next()
