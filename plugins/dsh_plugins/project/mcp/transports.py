"""The ways to a server. Each yields a transport for the SDK, and raises when the server is lost."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from dsh_acp.kernel import Failure
from dsh_acp.seams.http import is_loopback
from dsh_acp.seams.markdown import code
from dsh_plugins.project.mcp import Server

MAX_MESSAGE_BYTES = 32 * 2**20
ENDS = 300


@asynccontextmanager
async def over_stdio(process: Process) -> AsyncIterator[Any]:
    """The SDK's own would start the server behind the spawner's back, and so the watchdog's."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
    try:
        async with anyio.create_task_group() as pumps:
            assert process.stdin and process.stdout and process.stderr

            async def watch(errors: ByteReceiveStream) -> None:
                last = b""
                async for data in errors:
                    last = (last + data)[-ENDS:]
                words = last.decode(errors="replace").strip()
                status = await process.wait()
                raise Failure(f"it exited with status {status}" + f": {code(words)}" * bool(words))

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
    line, too_long = bytearray(), False
    async for data in pipe:
        pieces = data.split(b"\n")
        for number, piece in enumerate(pieces, start=1):
            line += piece
            if too_long := too_long or len(line) > MAX_MESSAGE_BYTES:
                del line[ENDS:-ENDS]
            if number < len(pieces):
                with suppress(ValueError, anyio.BrokenResourceError):  # servers print banners too
                    await messages.send(
                        SessionMessage(_refusal(line) if too_long else _parse(line))
                    )
                line, too_long = bytearray(), False


def _parse(line: bytearray) -> types.JSONRPCMessage:
    return types.jsonrpc_message_adapter.validate_json(line, by_name=False)


def _refusal(ends: bytearray) -> types.JSONRPCMessage:
    """An error for the one request that a message was too long for. Its id is at one end."""
    id = re.search(rb'^\{[^{]*"id": ?(\d+)|"id": ?(\d+)[^}]*\}\s*$', ends)
    error = types.ErrorData(code=types.INTERNAL_ERROR, message="its answer is over 32 MB")
    return types.JSONRPCError(jsonrpc="2.0", id=int(id[1] or id[2]) if id else None, error=error)


@asynccontextmanager
async def over_http(server: Server) -> AsyncIterator[Any]:
    status = 0

    async def note(response: httpx2.Response) -> None:
        nonlocal status
        status = response.status_code

    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={name: value.strip() for name, value in server.headers.items() if value},
            timeout=httpx2.Timeout(30, read=None),
            trust_env=not is_loopback(server.url),
            event_hooks={"response": [note]},
        )

    limit = MAX_MESSAGE_BYTES
    try:
        if server.type.lower() == "sse":
            yield sse_client(server.url, httpx_client_factory=client, max_sse_event_size=limit)
        else:
            async with client() as http:
                yield streamable_http_client(
                    server.url,
                    http_client=http,
                    max_sse_event_size=limit,
                    keep_open_on_network_error=True,
                )
    except Exception as error:
        if status in (401, 403):
            advice = "Put a token in its `headers`: OAuth is not supported"
            raise Failure(f"it refused access. {advice}") from None
        if status >= 300:
            raise Failure(f"its `url` answered with status {status}") from None
        if not status:
            raise Failure(f"its `url` cannot be reached ({Failure.of(error)})") from None
        raise
