"""HTTP to a provider: a POST that is answered with server-sent events, and the list of models."""

import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import anyio
import httpx
import msgspec

from dsh_acp.seams.http import is_loopback
from dsh_acp.seams.llm import ModelError
from dsh_plugins.llm.providers.catalogue import Endpoint
from dsh_plugins.llm.providers.config import Traits
from dsh_plugins.llm.providers.errors import redact, refusal

IDLE_SECONDS = 300
MAX_LINE_BYTES = 32 * 2**20
READ_AHEAD = 512
"""How many pieces of the stream may wait for a slow editor."""

DONE = {"type": "done"}
"""Stands for `[DONE]`, the one event that is not JSON."""
_PING = {"type": "ping"}


async def post(
    client: httpx.AsyncClient,
    endpoint: Endpoint,
    path: str,
    body: bytes,
    on_events: Callable[[list[Any]], Awaitable[bool]],
) -> None:
    """Hand over the events as they come, together if they came together.

    `on_events` says whether the reply is now whole, after which nothing counts as a failure.
    """
    patience, whole = endpoint.settings.idle_seconds or IDLE_SECONDS, False
    unfinished = bytearray()

    async def on_data(data: bytes) -> None:
        nonlocal whole
        # Keep-alives are no progress, and waiting for the editor is no silence.
        if events := _events(unfinished, data):
            silence.deadline = math.inf
            whole = await on_events(events)
            silence.deadline = anyio.current_time() + (1 if whole else patience)

    headers = _headers(endpoint) | {"content-type": "application/json"}
    with _explained(endpoint), anyio.move_on_after(patience) as silence:
        url, timeout = _url(endpoint, path), httpx.Timeout(None, connect=20)
        async with client.stream(
            "POST", url, headers=headers, content=body, timeout=timeout
        ) as got:
            kind = got.headers.get("content-type", "")
            if got.status_code != 200 or kind.startswith(("application/json", "text/html")):
                await got.aread()
                status = None if got.status_code == 200 else got.status_code
                raise refusal(endpoint, got.text, status, got.headers)
            if (cut := await _relay(got.aiter_bytes(), on_data)) and not whole:
                raise cut
            if not whole:
                await on_data(b"\n")
    if silence.cancelled_caught and not whole:
        raise ModelError(f"{endpoint.provider} was silent for {patience:g} s.", "passing")


async def list_models(client: httpx.AsyncClient, endpoint: Endpoint) -> dict[str, Traits]:
    with _explained(endpoint):
        got = await client.get(_url(endpoint, "models"), headers=_headers(endpoint), timeout=10)
    if got.status_code != 200:
        raise refusal(endpoint, got.text, got.status_code)
    try:
        return {str(model["id"]): _traits(model) for model in got.json()["data"] or ()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(f"{endpoint.provider} did not answer with a list of models.") from None


def _traits(model: Any) -> Traits:
    """vLLM, OpenRouter and llama.cpp each have their own name for the window."""
    window = model.get("max_model_len") or model.get("context_length")
    return Traits(int(window or (model.get("meta") or {}).get("n_ctx") or 0) or None)


def _url(endpoint: Endpoint, path: str) -> httpx.URL:
    return _joined(endpoint.base_url, endpoint.settings.api, path)


@cache
def _joined(base_url: str, api: str | None, path: str) -> httpx.URL:
    base = httpx.URL(base_url)  # whose query, such as Azure's `api-version`, stays
    root = base.path.rstrip("/")
    if api == "messages":
        root = root.removesuffix("/v1") + "/v1"
    return base.copy_with(path=f"{root}/{path}")


def _headers(endpoint: Endpoint) -> dict[str, str]:
    settings, headers = endpoint.settings, {}
    key_header = settings.key_header
    if settings.api == "messages":
        headers["anthropic-version"], key_header = "2023-06-01", key_header or "x-api-key"
    if endpoint.key:
        value = endpoint.key if key_header else f"Bearer {endpoint.key}"
        headers[(key_header or "authorization").lower()] = value
    return headers | {name.lower(): value for name, value in (settings.headers or {}).items()}


async def _relay(
    pieces: AsyncIterator[bytes], on_data: Callable[[bytes], Awaitable[None]]
) -> httpx.HTTPError | None:
    """Pass on all that has arrived at once, and return what cut the stream, if anything did.

    httpx yields each HTTP chunk alone. A task reads ahead until it must wait for the network, and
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
        except httpx.HTTPError as error:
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


def _events(unfinished: bytearray, data: bytes) -> list[Any]:
    # Split as bytes: as text, a JSON string would also break at U+2028 and its like.
    lines, ended, rest = data.replace(b"\r", b"\n").rpartition(b"\n")
    if ended:
        lines = bytes(unfinished) + lines
        unfinished.clear()
    unfinished += rest
    if len(unfinished) > MAX_LINE_BYTES:
        raise ModelError(f"The provider sent an event of over {MAX_LINE_BYTES >> 20} MB.")
    fields = (line[5:].strip() for line in lines.split(b"\n") if line.startswith(b"data:"))
    return [event for field in fields if field and (event := _decode(field)) != _PING]


def _decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        if data == b"[DONE]":
            return DONE
    try:  # slower, but it takes half a character, which a token can be
        return json.loads(data.decode(errors="replace"))
    except ValueError:
        raise ModelError("The provider sent a broken stream.", "passing") from None


@contextmanager
def _explained(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = redact(endpoint, str(error)).rstrip(".") or type(error).__name__
        host = endpoint.base_url.split("/")[2].rpartition("@")[2]
        failed = f"The connection to {endpoint.provider} at {host} failed: {reason}."
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            advice = "For a private CA, add it to the system's store or set SSL_CERT_FILE."
        elif isinstance(error, httpx.ConnectError) and is_loopback(endpoint.base_url):
            advice = "Start the server, or correct its `base_url`."
        elif isinstance(error, httpx.LocalProtocolError | httpx.InvalidURL):
            advice = "Check the provider's `base_url` and `headers`."
        else:
            raise ModelError(failed, "passing") from None
        raise ModelError(f"{failed} {advice}") from None
