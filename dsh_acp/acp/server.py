"""The ACP server, a plugin like any other."""

from importlib import import_module
from typing import Any

from anyio.abc import AnyByteStream

from dsh_acp.acp import params
from dsh_acp.acp.connection import Connection
from dsh_acp.acp.v1 import Version1
from dsh_acp.kernel import Context
from dsh_acp.seams.acp import Server
from dsh_acp.seams.data import Json
from dsh_acp.seams.llm import AuthRequired
from dsh_acp.seams.peer import AUTH_REQUIRED, NO_SUCH_METHOD, NOT_FOUND, Peer, RpcError
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession, Store

needs = (Sessions, Store)
provides = (Server,)


class Switchboard:
    """Passes a client's requests to the version of the protocol that it asked for."""

    def __init__(self, ctx: Context, stream: AnyByteStream) -> None:
        self._ctx, self.peer = ctx, Peer(stream, self._handle)
        self.connection: Connection[Any] = Version1(ctx, self.peer)

    async def _handle(self, method: str, given: Json) -> Json | None:
        if method == "initialize" and not self.connection.panels:
            newer = params.parse(given, params.Initialize).protocol_version > 1
            version = import_module("dsh_acp.acp.v2").Version2 if newer else Version1
            self.connection = version(self._ctx, self.peer)
        if method not in self.connection.methods:
            raise RpcError(NO_SUCH_METHOD, f"There is no method `{method}`.")
        kind, handler = self.connection.methods[method]
        try:
            return await handler(params.parse(given, kind))
        except AuthRequired as error:
            raise RpcError(AUTH_REQUIRED, str(error)) from None
        except NoSuchSession as error:
            raise RpcError(NOT_FOUND, str(error)) from None


class AcpServer(Server):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def serve(self, stream: AnyByteStream) -> None:
        client = Switchboard(self._ctx, stream)
        try:
            await client.peer.run()
        finally:
            await client.connection.close_all()


def apply(ctx: Context) -> None:
    ctx.provide(Server, AcpServer(ctx))
