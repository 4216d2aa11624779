"""One server's life: starting, ready, and failed or stopped."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from os.path import expanduser, normpath
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Launch, Processes, variables
from dsh_acp.seams.session import Session
from dsh_plugins.servers.mcp.account import Account
from dsh_plugins.servers.mcp.definitions import Definition

if TYPE_CHECKING:
    from dsh_plugins.servers.mcp.client import Link

START_SECONDS = 60


class McpConnection:
    def __init__(
        self, ctx: Context, name: str, definition: Definition, changed: Callable[[], None]
    ) -> None:
        self.name, self.definition, self._changed = name, definition, changed
        server = definition.server
        self.account = Account(ctx, name, server) if Account.fits(server) else None
        self.link: Link | None = None
        """There while the server is ready. A new one takes its place when its tools change."""
        self.failure = ""
        self.settled, self.ended = anyio.Event(), anyio.Event()
        self._lifetime = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
        ctx.spawn(self._run, ctx)

    def __str__(self) -> str:
        ready = self.link and f"has {len(self.link.tools)} tools"
        state = f"failed: {self.failure}" if self.failure else ready or "is still starting"
        return f"The MCP server {code(self.name)} {self.need or state}."

    @property
    def need(self) -> str:
        return self.account.need if self.account else ""

    @property
    def can_now_connect(self) -> bool:
        """Whether this server failed for want of a sign-in, which some process has since made."""
        return bool(self.failure and self.account and self.account.challenge and not self.need)

    def stop(self) -> None:
        self._lifetime.cancel()

    async def _run(self, ctx: Context) -> None:
        try:
            with self._lifetime:
                await self._serve(ctx)
            self.failure = f"it gave no answer in {START_SECONDS} s"
        except Exception as error:
            self.failure = redact(str(Failure.of(error))).rstrip(".")
        finally:
            self.link = None
            self.settled.set()
            self.ended.set()
            self._changed()

    async def _serve(self, ctx: Context) -> None:
        server = self.definition.server
        async with AsyncExitStack() as stack:
            process = None
            if server.command:
                try:
                    process = await stack.enter_async_context(
                        ctx[Processes].spawn(self._launch(ctx))
                    )
                except OSError as error:
                    raise Failure(
                        f"{code(server.command)} cannot be run: {error.strerror}"
                    ) from None
            # The SDK takes a second to import, which the server spends starting.
            serve = await anyio.to_thread.run_sync(_import_client, abandon_on_cancel=True)
            await serve(ctx, self.name, self.definition, self.account, process, self._ready)

    def _launch(self, ctx: Context) -> Launch:
        server, reach = self.definition.server, self.definition.reach
        command, cwd = server.command, ctx[Session].cwd
        if reach == "host":
            command, cwd = expanduser(command), ctx[Session].local_cwd
        cwd = Path(normpath(cwd / server.cwd))
        env = variables(ctx, with_secrets=True) | server.env
        return Launch((command, *server.args), cwd, reach, env, stdin=True, is_own=True)

    def _ready(self, link: "Link") -> None:
        self._lifetime.deadline = float("inf")
        server = self.definition.server
        wanted = (tool for tool in link.tools if tool.name not in server.disabled_tools)
        only = server.enabled_tools
        link.tools = [tool for tool in wanted if only is None or tool.name in only]
        self.link = link
        self._changed()
        self.settled.set()


def _import_client() -> Callable[..., Awaitable[None]]:
    from dsh_plugins.servers.mcp.client import serve

    return serve
