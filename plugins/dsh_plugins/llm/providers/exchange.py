"""One request and its reply, over whichever wire the provider speaks."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

import httpx

from dsh_acp.seams.events import Chunk, Notice, Usage
from dsh_acp.seams.llm import ModelError, OnChunk, Reply
from dsh_acp.seams.messages import Request
from dsh_acp.seams.session import Session
from dsh_plugins.llm.providers import transport
from dsh_plugins.llm.providers.catalogue import Catalogue, Endpoint
from dsh_plugins.llm.providers.chat import Chat
from dsh_plugins.llm.providers.config import EFFORTS
from dsh_plugins.llm.providers.errors import Reported, refusal
from dsh_plugins.llm.providers.messages import Messages
from dsh_plugins.llm.providers.responses import Responses
from dsh_plugins.llm.providers.wire import Counts, Reader, Wire

WIRES: dict[str, type[Wire]] = {"chat": Chat, "messages": Messages, "responses": Responses}


class Exchange:
    def __init__(self, client: httpx.AsyncClient, catalogue: Catalogue, session: Session) -> None:
        self._client, self._catalogue, self._session = client, catalogue, session
        self._wire: Wire | None = None
        self._refuse_stream_options: set[str] = set()
        self._warned = False

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        endpoint = self._catalogue.endpoint(request.model)
        settings, wire = endpoint.settings, self._wire
        if wire is None or not wire.continues_in(endpoint, request):
            wire = self._wire = WIRES[settings.api or "chat"](endpoint, request, self._session.blob)
        takes = EFFORTS if settings.efforts is None else settings.efforts
        options = wire.options(request.thinking if request.thinking in takes else None)
        if endpoint.provider in self._refuse_stream_options:
            options.pop("stream_options", None)
        body, reader = wire.body(request, options), type(wire).reader()
        try:
            await self._stream(endpoint, wire.path, body, reader, on_chunk)
        except ModelError as error:
            blames_it = error.status and "stream_options" in str(error)
            if not (blames_it and "stream_options" in options):
                raise
            self._refuse_stream_options.add(endpoint.provider)
            return await self.complete(request, on_chunk)
        with _reading(endpoint):
            message, counts = reader.message(request.model), reader.counts
        if counts and settings.dialect == "ollama" and b'"image_url"' not in body:
            self._warn_if_truncated(len(body), counts)
        return Reply(message, reader.stop, _usage(endpoint, counts) if counts else None)

    async def _stream(
        self, endpoint: Endpoint, path: str, body: bytes, reader: Reader, on_chunk: OnChunk
    ) -> None:
        async def on_events(events: list[Any]) -> bool:
            shown = len(reader.pieces)
            with _reading(endpoint):
                for event in events:
                    reader.feed(event)
                runs = groupby(reader.pieces[shown:], itemgetter(0))
                chunks = [Chunk("".join(map(itemgetter(1), run)), thought) for thought, run in runs]
            for chunk in chunks:
                await on_chunk(chunk)
            return reader.whole

        await transport.post(self._client, endpoint, path, body, on_events)
        if not reader.whole:
            raise ModelError(f"The reply from {endpoint.provider} was cut off.", "passing")

    def _warn_if_truncated(self, size: int, counts: Counts) -> None:
        """Ollama drops what does not fit without a word. No tokenizer averages 8 bytes a token."""
        if size > 8 * counts.input and not self._warned:
            self._warned = True
            text = (
                f"Ollama read only {counts.input:,} of about {size // 4:,} tokens. Restart it with "
                "a larger OLLAMA_CONTEXT_LENGTH, and set `context_window` to match."
            )
            self._session.append(Notice(text, "warning"))


@contextmanager
def _reading(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except Reported as reported:
        raise refusal(endpoint, reported.args[0]) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        text = f"{endpoint.provider} sent a stream of the wrong shape. Check its `api`."
        raise ModelError(text, "passing") from error


def _usage(endpoint: Endpoint, counts: Counts) -> Usage:
    cost, price = counts.cost, endpoint.settings.price
    if cost is None and price:
        cost = price.of(counts.input, counts.cached, counts.written, counts.output)
    return Usage(counts.input, counts.output, counts.cached, cost, endpoint.settings.context_window)
