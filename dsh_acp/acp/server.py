"""The ACP server, a plugin like any other."""

from anyio.abc import AnyByteStream

from dsh_acp.acp import params, v1
from dsh_acp.acp.connection import Connection
from dsh_acp.kernel import Context
from dsh_acp.seams.acp import Server
from dsh_acp.seams.data import Json
from dsh_acp.seams.llm import AuthRequired
from dsh_acp.seams.peer import AUTH_REQUIRED, NO_SUCH_METHOD, NOT_FOUND, Peer, RpcError
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession, Store

needs = (Sessions, Store)
provides = (Server,)


class AcpServer(Server):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def serve(self, stream: AnyByteStream) -> None:
        async def handle(method: str, given: Json) -> Json | None:
            if method not in protocol.methods:
                raise RpcError(NO_SUCH_METHOD, f"There is no method `{method}`.")
            kind, handler = protocol.methods[method]
            try:
                return await handler(params.parse(given, kind))
            except AuthRequired as error:
                raise RpcError(AUTH_REQUIRED, str(error)) from None
            except NoSuchSession as error:
                raise RpcError(NOT_FOUND, str(error)) from None

        connection = Connection(self._ctx, Peer(stream, handle))
        protocol = v1.Protocol(connection)
        try:
            await connection.peer.run()
        finally:
            await connection.close_all()


def apply(ctx: Context) -> None:
    ctx.provide(Server, AcpServer(ctx))
