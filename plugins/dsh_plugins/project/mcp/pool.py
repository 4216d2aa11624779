"""A session's connections. They start side by side, and a slow one holds up one request briefly."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup_files import Complaints
from dsh_plugins.project.mcp import Server
from dsh_plugins.project.mcp.connection import Connection
from dsh_plugins.project.mcp.definitions import gather
from dsh_plugins.project.mcp.offer import Offer

WAIT_SECONDS = 5


class Pool:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._complaints = ctx, Complaints(ctx[Session])
        self._connections: dict[str, Connection] = {}
        self._problems: list[str] = []
        self._must_wait = False
        ctx.wrap(Assemble)(self._before_request)
        Offer(ctx, self._connections)

    def follow(
        self, configured: Mapping[str, Server], file: Path | None, editors: Sequence[Json]
    ) -> None:
        """Run exactly these servers. One that is as it was goes on."""
        wanted, self._problems = gather(configured, file, editors, self._ctx[Session].cwd)
        for name, connection in list(self._connections.items()):
            if wanted.get(name) != connection.definition:
                self._connections.pop(name).stop()
        for name in sorted(wanted.keys() - self._connections.keys()):
            self._connections[name] = Connection(self._ctx, name, wanted[name])
            self._must_wait = True

    async def command(self, argument: str) -> str:
        if argument.lower() not in ("", "restart"):
            raise Failure("Type /mcp, or /mcp restart.")
        for name, connection in self._connections.items():
            if argument and connection.failure:
                self._connections[name] = Connection(self._ctx, name, connection.definition)
                self._complaints = Complaints(self._ctx[Session])
        await self._wait()
        states = (str(self._connections[name]) for name in sorted(self._connections))
        return "\n".join(f"- {line}" for line in (*states, *self._problems))

    async def findings(self) -> list[Finding]:
        await self._wait()
        fix = "Check its entry, and that the server itself works."
        found = [Finding("mcp", str(c), "" if c.link else fix) for c in self._connections.values()]
        return found + [Finding("mcp", problem, "Mend its entry.") for problem in self._problems]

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
            if connection.failure:
                self._complaints.tell(f"{connection} `/mcp restart` tries again.")
            elif not connection.link:
                self._complaints.tell(f"{connection} Its tools will join when it is ready.")
        return await next()
