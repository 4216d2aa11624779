"""A POST that is answered with server-sent events."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx

from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.llm import ModelError

# Not `splitlines`, which also breaks at characters that a JSON string may hold raw.
_LINE_END = re.compile(rb"\r\n|\r|\n")


async def post(
    client: httpx.AsyncClient,
    url: str,
    headers: dict[str, str],
    body: Json,
    on_events: Callable[[list[bytes]], Awaitable[None]],
) -> None:
    """Hand over the events' data as it arrives, in one list for each read from the network."""
    headers = {"content-type": "application/json", "accept": "text/event-stream", **headers}
    try:
        async with client.stream("POST", url, headers=headers, content=encode(body)) as response:
            if response.status_code != 200:
                await response.aread()
                raise _refusal(response)
            await _split(response.aiter_bytes(), on_events)
    except httpx.TransportError as error:
        reason = str(error) or type(error).__name__
        raise ModelError(f"The connection to {url} failed: {reason}.", "passing") from None


async def _split(
    stream: AsyncIterator[bytes], on_events: Callable[[list[bytes]], Awaitable[None]]
) -> None:
    unfinished = bytearray()
    async for data in stream:
        unfinished += data
        if _LINE_END.search(data):
            *lines, rest = _LINE_END.split(unfinished)
            unfinished = bytearray(rest)
            await on_events([line[5:].strip() for line in lines if line.startswith(b"data:")])


def _refusal(response: httpx.Response) -> ModelError:
    status = response.status_code
    try:
        words = response.json()["error"]["message"]
    except (ValueError, KeyError, TypeError):
        words = response.text[:500]
    wait = response.headers.get("retry-after", "")
    return ModelError(
        f"The provider answered {status}: {words}.",
        "passing" if status in (408, 429) or status >= 500 else "final",
        int(wait) if wait.isdecimal() else None,
    )
