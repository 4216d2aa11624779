"""Serves a listening socket, and goes on when the process runs out of descriptors."""

import resource
import socket
from collections.abc import Awaitable, Callable

import anyio

from dsh_acp.kernel import Context

MAX_CONNECTIONS = 500

LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


async def accept(
    ctx: Context, listener: socket.socket, serve: Callable[[socket.socket], Awaitable[None]]
) -> None:
    """Further connections wait their turn, so that the agent keeps descriptors for its own work."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = anyio.Semaphore(min(MAX_CONNECTIONS, allowed // 4) if allowed > 0 else MAX_CONNECTIONS)

    async def serve_one(connection: socket.socket) -> None:
        try:
            await serve(connection)
        finally:
            connection.close()
            room.release()

    listener.setblocking(False)
    with listener:
        while True:
            await room.acquire()
            await anyio.wait_readable(listener)
            try:
                connection, _ = listener.accept()
            except OSError:  # the client has gone, or there is no descriptor left
                room.release()
                await anyio.sleep(0.05)
            else:
                ctx.spawn(serve_one, connection)
