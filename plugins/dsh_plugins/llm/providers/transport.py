"""HTTP to a provider: a POST that is answered with a stream of events, and a plain question."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import anyio
import httpx2
import msgspec
from msgspec import Struct

from dsh_acp.seams.data import Json
from dsh_acp.seams.http import is_loopback
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.providers import Endpoint
from dsh_acp.seams.wire import DONE, Wire

IDLE_SECONDS = 300
LOCAL_IDLE_SECONDS = 7200
"""A CPU that reads 10 tokens a second takes nearly this long over 64,000."""
QUIET_SECONDS = 20
"""After this long a silence the user is told of it, or after half the timeout if that is less."""
MAX_LINE_BYTES = 32 * 2**20
READ_AHEAD = 512
"""How many pieces of the stream may wait for a slow editor."""

_PING = {"type": "ping"}


class ProviderClient(Struct, frozen=True):
    """An endpoint, with the key and the headers that are good for the next request."""

    client: httpx2.AsyncClient
    endpoint: Endpoint
    wire: Wire
    signed: dict[str, str]

    async def post(
        self,
        body: bytes,
        on_events: Callable[[list[Any]], Awaitable[bool]],
        on_quiet: Callable[[float], None],
    ) -> None:
        """Hand over the events as they come, together if they came together.

        `on_events` says whether the reply is now whole, after which nothing counts as a failure.
        """
        endpoint, whole, unfinished = self.endpoint, False, bytearray()
        idle_seconds = LOCAL_IDLE_SECONDS if endpoint.local else IDLE_SECONDS
        silence = _Silence(endpoint.settings.idle_seconds or idle_seconds, on_quiet)
        json_lines = self.wire.json_lines

        async def on_data(data: bytes) -> None:
            nonlocal whole
            # Keep-alives are no progress, and waiting for the editor is no silence.
            if events := _events(unfinished, data, json_lines=json_lines):
                silence.pause()
                whole = await on_events(events)
                silence.restart(whole)

        headers = self._headers() | {"content-type": "application/json"}
        timeout = httpx2.Timeout(None, connect=20)
        with _explained(endpoint), silence.timed():
            async with self.client.stream(
                "POST", self._url(self.wire.path), headers=headers, content=body, timeout=timeout
            ) as got:
                kind = got.headers.get("content-type", "")
                is_one_object = kind.startswith("application/json") and not json_lines
                if got.status_code != 200 or is_one_object or kind.startswith("text/html"):
                    await got.aread()
                    raise self._refusal(got)
                cut = await _relay(got.aiter_bytes(), on_data)
                if cut and not whole:
                    raise cut
                if not whole:
                    await on_data(b"\n")
        if silence.ran_out and not whole:
            raise ModelError(
                f"{endpoint.provider} was silent for {silence.limit:g} s.", "transient"
            )

    async def ask(
        self, path: str, body: Json | None = None, query: dict[str, str] | None = None
    ) -> bytes:
        """GET a path, or POST `body` to it."""
        method, url = "POST" if body else "GET", self._url(path).copy_merge_params(query or {})
        with _explained(self.endpoint):
            got = await self.client.request(
                method, url, json=body, headers=self._headers(), timeout=10
            )
        if got.status_code != 200:
            raise self._refusal(got)
        return got.content

    def _refusal(self, got: httpx2.Response) -> ModelError:
        from dsh_plugins.llm.providers.errors import refusal

        status = None if got.status_code == 200 else got.status_code
        return refusal(self.endpoint, got.text, status, got.headers)

    def _url(self, path: str) -> httpx2.URL:
        base = _parsed(self.endpoint.base_url)
        return _with_path(base, f"{self.wire.root(base.path.rstrip('/'))}/{path}")

    def _headers(self) -> dict[str, str]:
        layers = (self.wire.headers(self.endpoint.key), self.signed, self.endpoint.settings.headers)
        return {name.lower(): value for layer in layers for name, value in (layer or {}).items()}


_parsed = cache(httpx2.URL)


@cache
def _with_path(base: httpx2.URL, path: str) -> httpx2.URL:
    return base.copy_with(path=path)  # its query, such as Azure's `api-version`, stays


class _Silence:
    """The clock of a stream that makes no progress: it warns, and later gives up."""

    def __init__(self, limit: float, warn: Callable[[float], None]) -> None:
        self.limit = limit
        self._warn = warn
        self._scope = anyio.CancelScope()
        self._warning: asyncio.TimerHandle | None = None

    @property
    def ran_out(self) -> bool:
        return self._scope.cancelled_caught

    @contextmanager
    def timed(self) -> Iterator[None]:
        try:
            with self._scope:
                self.restart(whole=False)
                yield
        finally:
            self.pause()

    def pause(self) -> None:
        self._scope.deadline = math.inf
        if self._warning:
            self._warning.cancel()

    def restart(self, whole: bool) -> None:
        """Restart the timer.

        Once the reply is whole, only its usage can come, which gets a second.
        """
        self._scope.deadline = anyio.current_time() + (1 if whole else self.limit)
        if not whole:
            seconds = min(QUIET_SECONDS, self.limit / 2)
            self._warning = asyncio.get_running_loop().call_later(seconds, self._warn, seconds)


async def _relay(
    pieces: AsyncIterator[bytes], on_data: Callable[[bytes], Awaitable[None]]
) -> httpx2.HTTPError | None:
    """Pass on all that has arrived at once, and return what cut the stream, if anything did.

    httpx2 yields each HTTP chunk alone. A task reads ahead until it must wait for the network, and
    only then does this one run, so joining adds no delay.
    """
    send, receive = anyio.create_memory_object_stream[bytes](READ_AHEAD)
    cut = None

    async def read_ahead() -> None:
        nonlocal cut
        try:
            async for piece in pieces:
                try:
                    send.send_nowait(piece)
                except anyio.WouldBlock:
                    await send.send(piece)
        except httpx2.HTTPError as error:
            cut = error
        send.close()

    try:
        with send, receive:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read_ahead)
                async for first in receive:
                    waiting = range(receive.statistics().current_buffer_used)
                    await on_data(b"".join([first, *(receive.receive_nowait() for _ in waiting)]))
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    return cut


def _events(unfinished: bytearray, data: bytes, *, json_lines: bool = False) -> list[Any]:
    # Split as bytes: as text, a JSON string would also break at U+2028 and its like.
    lines, ended, rest = data.replace(b"\r", b"\n").rpartition(b"\n")
    if ended:
        lines = bytes(unfinished) + lines
        unfinished.clear()
    unfinished += rest
    if len(unfinished) > MAX_LINE_BYTES:
        raise ModelError(
            f"The provider sent an event of over {MAX_LINE_BYTES >> 20} MB. Check its `api`."
        )
    if json_lines:
        return [_decode(line) for line in lines.split(b"\n") if line.strip()]
    events = []
    for line in lines.split(b"\n"):
        name, _, value = line.partition(b":")
        if name == b"data" and value.strip():
            events.append(_decode(value.strip()))
        elif name == b"error":  # from llama-box, and older builds of llama.cpp
            events.append({"type": "error", "error": value.decode(errors="replace")})
    return [event for event in events if event != _PING]


def _decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        if data == b"[DONE]":
            return DONE
    try:  # slower, but it takes half a character, which a token can be
        return json.loads(data.decode(errors="replace"))
    except ValueError:
        raise ModelError("The provider sent a broken stream.", "transient") from None


@contextmanager
def _explained(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        from dsh_plugins.llm.providers.errors import redact

        reason = redact(endpoint, str(error)).rstrip(".") or type(error).__name__
        host = endpoint.base_url.split("/")[2].rpartition("@")[2]
        failed = f"The connection to {endpoint.provider} at {host} failed: {reason}."
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            advice = "For a private CA, add it to the system's store or set SSL_CERT_FILE."
        elif isinstance(error, httpx2.ConnectError) and is_loopback(endpoint.base_url):
            advice = "Start the server, or correct its `base_url`."
        elif isinstance(error, httpx2.LocalProtocolError | httpx2.InvalidURL):
            advice = "Check the provider's `base_url` and `headers`."
        else:
            raise ModelError(failed, "transient") from None
        raise ModelError(f"{failed} {advice}") from None
