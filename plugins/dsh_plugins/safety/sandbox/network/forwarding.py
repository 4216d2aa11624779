"""`forward_port` and `/forward`: let the user open a server that runs in the sandbox."""

import socket
from contextlib import suppress
from functools import partial
from typing import Annotated

import anyio
from anyio.abc import SocketStream
from msgspec import Meta

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Notice
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError, Tools
from dsh_plugins.safety.sandbox.network.accepting import LOOPBACKS, accept
from dsh_plugins.safety.sandbox.network.namespace import PrivateNetwork

needs = (Options, PrivateNetwork, Session, Tools)
wants = (Commands,)


class Forwarder:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._network = ctx, ctx[PrivateNetwork]
        self._links: dict[int, str] = {}

    async def check(self, port: int) -> None:
        inside = await self._connect(port)
        if inside is None:
            raise ToolError(
                f"Nothing listens on port {port} in the sandbox's network. A server that was "
                "started with `network`, or with no sandbox, needs no forwarding."
            )
        await inside.aclose()

    async def open(self, port: int) -> str:
        """Forward a port, and return the link.

        The port stays the same if it is free, as pages assume.
        """
        if port not in self._links:
            try:
                listener = socket.create_server(("127.0.0.1", port))
            except OSError:
                listener = socket.create_server(("127.0.0.1", 0))
            self._links[port] = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self._ctx.spawn(accept, self._ctx, listener, partial(self._carry, port))
        return self._links[port]

    async def _carry(self, port: int, connection: socket.socket) -> None:
        from dsh_plugins.safety.sandbox.network.relay import relay

        if inside := await self._connect(port):
            with suppress(OSError, ValueError):  # the browser has gone
                async with inside, await SocketStream.from_socket(connection) as outside:
                    await relay(outside, inside)

    async def _connect(self, port: int) -> SocketStream | None:
        if self._network.shared.user_ports.leads_out(port):
            return None  # or each connection would go round in a circle
        for family, address in LOOPBACKS.items():  # Node's `localhost` is often only ::1
            try:
                inside = self._network.shared.new_socket(family)
            except OSError:
                continue
            inside.settimeout(5)
            if await anyio.to_thread.run_sync(inside.connect_ex, (address, port)) == 0:
                return await SocketStream.from_socket(inside)
            inside.close()
        return None


def apply(ctx: Context) -> None:
    forwarder, session = Forwarder(ctx), ctx[Session]

    @ctx[Tools].add(ctx)
    async def forward_port(port: Annotated[int, Meta(ge=1, le=65535)]) -> Intent:
        """Let the user open a job's server in their browser."""
        await forwarder.check(port)

        async def run() -> str:
            link = await forwarder.open(port)
            session.append(Notice(f"The server on port {port} is at <{link}>."))
            return f"The user can open {link}. Commands still use localhost:{port}."

        effect = f"forwarding the sandbox's port {port} to this machine's loopback"
        return Intent(f"Forward port {port}", run, effect=effect)

    commands = ctx.get(Commands)
    if commands and not session.is_subagent:  # a model writes a subagent's prompts

        @commands.add(ctx, hint="port")
        async def forward(port: str) -> str:
            """Open a server that runs in the sandbox in your browser"""
            if not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536):
                raise Failure("Type /forward and a port, such as /forward 5173. /jobs shows them.")
            await forwarder.check(int(port))
            return f"The server on port {port} is at <{await forwarder.open(int(port))}>."
