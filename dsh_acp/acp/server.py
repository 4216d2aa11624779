"""The ACP server, a plugin like any other."""

from typing import Any

from anyio.abc import AnyByteStream

from dsh_acp.acp import params
from dsh_acp.acp.connection import AcpConnection
from dsh_acp.acp.v1 import Version1
from dsh_acp.kernel import Context
from dsh_acp.lib.peer import (
    AUTH_REQUIRED,
    INVALID_REQUEST,
    NO_SUCH_METHOD,
    NOT_FOUND,
    UNSUPPORTED_VERSION,
    Body,
    Peer,
    RpcError,
)
from dsh_acp.seams.acp import Server
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.data import Json
from dsh_acp.seams.http import Http
from dsh_acp.seams.llm import AuthRequired
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession, Store

needs = (Sessions, Store)
wants = (Credentials, Home, Http)
provides = (Server,)


class Switchboard:
    """Passes a client's requests to the version of the protocol that it asked for."""

    def __init__(self, ctx: Context, stream: AnyByteStream) -> None:
        self._ctx, self.peer = ctx, Peer(stream, self._handle)
        self.connection: AcpConnection[Any] | None = None
        self._is_in_use = False

    async def _handle(self, method: str, given: Json) -> Body | None:
        if method == "initialize":
            self.connection = self._connection_for(params.parse(given, params.Initialize))
        elif self.connection is None:
            raise RpcError(INVALID_REQUEST, f"Send `initialize` before `{method}`.")
        else:
            self._is_in_use = True
        if method not in self.connection.methods:
            raise RpcError(NO_SUCH_METHOD, f"There is no method `{method}`.")
        kind, handler = self.connection.methods[method]
        try:
            return await handler(params.parse(given, kind))
        except AuthRequired as error:
            raise RpcError(AUTH_REQUIRED, str(error)) from None
        except NoSuchSession as error:
            raise RpcError(NOT_FOUND, str(error), {"sessionId": error.id}) from None

    def _connection_for(self, asked: params.Initialize) -> AcpConnection[Any]:
        if self.connection and self._is_in_use:
            if not isinstance(self.connection, Version1):  # which has no such rule
                raise RpcError(INVALID_REQUEST, "`initialize` cannot follow another request.")
            if self.connection.panels:
                return self.connection
        if asked.protocol_version == 0:
            versions = {"requested": 0, "supported": [1, 2]}
            raise RpcError(UNSUPPORTED_VERSION, "Ask for ACP version 1 or 2.", versions)
        if asked.protocol_version == 1:
            return Version1(self._ctx, self.peer)

        from dsh_acp.acp.v2 import Version2

        return Version2(self._ctx, self.peer)


class AcpServer(Server):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def serve(self, stream: AnyByteStream) -> None:
        client = Switchboard(self._ctx, stream)
        try:
            await client.peer.run()
        finally:
            if client.connection:
                await client.connection.close_all()


def apply(ctx: Context) -> None:
    ctx.provide(Server, AcpServer(ctx))
