"""The two ends of a proxied request: the command's connection, and the way on to the host."""

import re
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus

import anyio
import h11
from anyio.abc import ByteStream

from dsh_acp.kernel import Failure
from dsh_acp.lib.addresses import send_pinned
from dsh_acp.seams.http import Http

CONNECT_SECONDS = 20

_FOR_ONE_HOP = (b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"host")
_USUAL_PORTS = {"http": 80, "https": 443}


class Client:
    def __init__(self, stream: ByteStream) -> None:
        self.stream, self.http = stream, h11.Connection(h11.SERVER)

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            if self.http.they_are_waiting_for_100_continue:
                await self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self.http.receive_data(await self.stream.receive())
        return event

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next_event(), h11.Data):
            yield bytes(event.data)

    async def send(self, event: h11.Event) -> None:
        await self.stream.send(self.http.send(event) or b"")

    async def reply(self, status: int, body: bytes) -> None:
        headers = [("content-length", str(len(body))), ("connection", "close")]
        reason = HTTPStatus(status).phrase
        await self.send(h11.Response(status_code=status, headers=headers, reason=reason))
        await self.send(h11.Data(body))


async def forward(
    http: Http, request: h11.Request, client: Client, address: str, addresses: list[str]
) -> None:
    import httpx2

    try:
        headers = [(name, value) for name, value in request.headers if name not in _FOR_ONE_HOP]
        has_body = any(name in (b"content-length", b"transfer-encoding") for name, _ in headers)
        forwarded = httpx2.Request(
            request.method.decode(),
            address,
            headers=headers,
            content=client.body() if has_body else None,
            extensions={"timeout": httpx2.Timeout(None, connect=CONNECT_SECONDS).as_dict()},
        )
        response = await send_pinned(http, forwarded, addresses)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Failure(f"Cannot reach {address}: {error or type(error).__name__}") from None
    try:
        kept = [(n, v) for n, v in response.headers.raw if n.lower() not in _FOR_ONE_HOP]
        kept.append((b"connection", b"close"))
        await client.send(h11.Response(status_code=response.status_code, headers=kept))
        with suppress(httpx2.HTTPError):  # the client sees a body that is cut short
            async for data in response.aiter_raw():
                await client.send(h11.Data(data))
            await client.send(h11.EndOfMessage())
    finally:
        with anyio.CancelScope(shield=True):
            await response.aclose()


async def connect(addresses: list[str], port: int, upstream: str) -> ByteStream:
    problem: object = "no answer"
    for address in addresses:
        with anyio.move_on_after(CONNECT_SECONDS):
            try:
                if upstream:
                    return await _through(upstream, address, port)
                return await anyio.connect_tcp(address, port)
            except OSError as error:
                problem = error
    raise Failure(f"Cannot connect to {addresses[0]}, port {port}: {problem}")


async def _through(upstream: str, host: str, port: int) -> ByteStream:
    import truststore
    from python_socks import ProxyError
    from python_socks.async_.anyio.v2 import Proxy as UsersProxy

    scheme, _, rest = upstream.partition("://")
    trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if scheme == "https" else None
    if not re.search(r":\d+/?$", rest):
        rest = f"{rest.rstrip('/')}:{_USUAL_PORTS.get(scheme, 1080)}"
    kind = "http" if scheme.startswith("http") else scheme.removesuffix("h")
    try:
        tunnel = await UsersProxy.from_url(f"{kind}://{rest}", proxy_ssl=trust).connect(host, port)
    except (ProxyError, ValueError) as error:
        raise OSError(f"the user's own proxy says: {error}") from None
    stream: ByteStream = tunnel.anyio_stream
    return stream
