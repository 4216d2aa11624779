"""The ways to a server. Each yields a transport for the SDK, and raises when the server is lost."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.auth.utils import extract_field_from_www_auth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from dsh_acp.kernel import Failure
from dsh_acp.lib.streams import Tail, TooLong, lines
from dsh_acp.seams.http import Http
from dsh_acp.seams.markdown import code
from dsh_plugins.servers.mcp.account import Account, Challenge
from dsh_plugins.servers.mcp.config import Server
from dsh_plugins.servers.mcp.repair import error_for, parse

MAX_MESSAGE_BYTES = 32 * 2**20


@asynccontextmanager
async def over_stdio(process: Process) -> AsyncIterator[Any]:
    """The SDK's own would start the server behind the spawner's back, and so the watchdog's."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
    try:
        async with anyio.create_task_group() as pumps:
            assert process.stdin and process.stdout and process.stderr

            async def watch(errors: ByteReceiveStream) -> None:
                stderr = Tail()
                await stderr.follow(errors)
                status = await process.wait()
                ending = f"it exited with status {status}"
                raise Failure(f"{ending}: {code(stderr.text)}" if stderr.text else ending)

            pumps.start_soon(watch, process.stderr)
            pumps.start_soon(_read, process.stdout, to_client)
            pumps.start_soon(_write, from_client, process.stdin)
            yield nullcontext((incoming, outgoing))
    finally:
        for stream in (to_client, incoming, outgoing, from_client):
            stream.close()


async def _write(messages: MemoryObjectReceiveStream[SessionMessage], pipe: ByteSendStream) -> None:
    async for sent in messages:
        line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
        with suppress(anyio.BrokenResourceError, OSError):  # its exit says why
            await pipe.send(f"{line}\n".encode())


async def _read(pipe: ByteReceiveStream, messages: MemoryObjectSendStream[SessionMessage]) -> None:
    async for line in lines(pipe, MAX_MESSAGE_BYTES):
        if line == TooLong():  # its id may be at its end, which is still to come
            continue
        if isinstance(line, TooLong):
            message = error_for(line.ends, "its answer is over 32 MB")
        elif parsed := parse(line):
            message = parsed
        else:
            continue
        with suppress(anyio.BrokenResourceError):
            await messages.send(SessionMessage(message))


class _Bearer(httpx2.Auth):
    """Sends the stored token and renews it. A demand for a sign-in is only noted."""

    def __init__(self, account: Account, url: str) -> None:
        self._account, self._url = account, httpx2.URL(url)

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if (request.url.scheme, request.url.netloc) != (self._url.scheme, self._url.netloc):
            yield request
            return
        token = await self._sign(request)
        response = yield request
        if response.status_code == 401 and token:
            token = await self._sign(request, refused=token)
            if token:
                response = yield request
        is_narrow = extract_field_from_www_auth(response, "error") == "insufficient_scope"
        is_challenge = response.status_code == 401 or (response.status_code == 403 and is_narrow)
        if is_challenge and not self._account.trouble:
            scope = extract_field_from_www_auth(response, "scope") or ""
            self._account.challenge = Challenge(token, scope, is_narrow)

    async def _sign(self, request: httpx2.Request, refused: str = "") -> str:
        token = await self._account.token(refused)
        if token:
            request.headers["authorization"] = f"Bearer {token}"
        return token


@asynccontextmanager
async def over_http(http: Http, server: Server, account: Account | None) -> AsyncIterator[Any]:
    status = 0
    bearer = _Bearer(account, server.url) if account else None

    async def note(response: httpx2.Response) -> None:
        nonlocal status
        status = response.status_code

    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={name: value.strip() for name, value in server.headers.items() if value},
            auth=bearer,
            timeout=httpx2.Timeout(30, read=None),
            transport=http.transport(),
            trust_env=False,
            event_hooks={"response": [note]},
        )

    limit = MAX_MESSAGE_BYTES
    try:
        if server.type.lower() == "sse":
            yield sse_client(server.url, httpx_client_factory=client, max_sse_event_size=limit)
        else:
            async with client() as own:
                yield streamable_http_client(
                    server.url,
                    http_client=own,
                    max_sse_event_size=limit,
                    keep_open_on_network_error=True,
                )
    except Exception as error:
        if account and account.trouble:
            raise account.trouble from None
        if status in (401, 403):
            raise Failure(f"it refused access with status {status}") from None
        if status >= 300:
            raise Failure(f"its `url` answered with status {status}") from None
        if not status:
            raise Failure(f"its `url` cannot be reached ({Failure.of(error)})") from None
        raise
