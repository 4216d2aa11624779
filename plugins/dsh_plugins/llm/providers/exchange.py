"""One request and its reply, over whichever wire the provider speaks."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Chunk, Notice, SamplingSet
from dsh_acp.seams.http import Http
from dsh_acp.seams.llm import ModelError, OnChunk
from dsh_acp.seams.messages import AssistantMessage, Request
from dsh_acp.seams.providers import Endpoint, registered
from dsh_acp.seams.session import Session
from dsh_acp.seams.wire import Counts, Reader, Reported, Wire, join
from dsh_plugins.llm.providers.catalogue import Catalogue
from dsh_plugins.llm.providers.transport import ProviderClient

T = TypeVar("T")


async def connected(
    ctx: Context,
    catalogue: Catalogue,
    endpoint: Endpoint,
    work: Callable[[ProviderClient], Awaitable[T]],
    wire: Wire | None = None,
) -> T:
    """Do `work` with the provider's key, and once more with a fresh one if that is refused."""
    wire = wire or registered(ctx).wires[endpoint.settings.api or "chat"](endpoint, lambda _: b"")
    client, sign_in = ctx[Http].client(), catalogue.sign_in(endpoint.settings)
    if sign_in is None:
        return await work(ProviderClient(client, endpoint, wire, {}))

    async def connect() -> ProviderClient:
        keyed = structs.replace(endpoint, key=await sign_in.key(endpoint))
        return ProviderClient(client, keyed, wire, await sign_in.headers(keyed))

    connection = await connect()
    try:
        return await work(connection)
    except ModelError as error:
        refused = error.status in (401, 403)
        if not (refused and await sign_in.refresh(connection.endpoint, error)):
            raise
    return await work(await connect())


class Exchange:
    def __init__(self, ctx: Context, catalogue: Catalogue, sampling: SamplingSet) -> None:
        self._ctx, self._catalogue, self._session = ctx, catalogue, ctx[Session]
        self._sampling = sampling
        self._told_as_unsent: set[tuple[str, str]] = set()
        self._wire: Wire | None = None
        self._wire_is_for: object = None
        self._warned_of_truncation = False
        self._explained_local_wait = False

    async def send(self, request: Request, on_chunk: OnChunk) -> tuple[AssistantMessage, Reader]:
        endpoint = self._catalogue.endpoint(request.model)
        temperature, seed = self._sampling.temperature, self._sampling.seed
        endpoint = structs.replace(endpoint, temperature=temperature, seed=seed)
        wire = self._wire_for(endpoint)

        async def post(connection: ProviderClient) -> Reader:
            return await self._post(connection, request, on_chunk)

        while True:
            self._log_sampling(request.model, endpoint, wire.sampling())
            try:
                reader = await connected(self._ctx, self._catalogue, endpoint, post, wire)
            except ModelError as error:
                if not (error.status and wire.adapt(error)):
                    raise
            else:
                with _reading(endpoint):
                    return reader.message(request.model), reader

    def _log_sampling(self, model: str, endpoint: Endpoint, sent: SamplingSet) -> None:
        if sent != (self._session.last(SamplingSet) or SamplingSet()):
            self._session.append(sent)
        wanted = structs.replace(self._sampling, extra_body=endpoint.settings.extra_body or None)
        for name, value in structs.asdict(wanted).items():
            is_unsent = value is not None and getattr(sent, name) is None
            if is_unsent and (model, name) not in self._told_as_unsent:
                self._told_as_unsent.add((model, name))
                text = f"Your `{name}` is left out, because {model} does not take it."
                self._session.append(Notice(text, "warning"))

    def _wire_for(self, endpoint: Endpoint) -> Wire:
        settings = endpoint.settings
        make = registered(self._ctx).wires[settings.api or "chat"]
        # A price that becomes known must not make the wire forget how it has adapted.
        purpose = (make, endpoint.provider, endpoint.model, settings.images, settings.quirks)
        if self._wire is None or purpose != self._wire_is_for:
            thread = sha256(self._session.id.encode()).hexdigest()[:32]
            self._wire = make(structs.replace(endpoint, thread=thread), self._session.blob)
            self._wire_is_for = purpose
        self._wire.settings = settings
        return self._wire

    async def _post(
        self, connection: ProviderClient, request: Request, on_chunk: OnChunk
    ) -> Reader:
        endpoint, wire = connection.endpoint, connection.wire
        body, reader = wire.body(request), wire.reader()
        half, warned = "", False

        async def on_events(events: list[Any]) -> bool:
            nonlocal half
            shown, chunks = len(reader.pieces), []
            with _reading(endpoint):
                for event in events:
                    reader.feed(event)
                for thought, run in groupby(reader.pieces[shown:], itemgetter(0)):
                    text, half = _less_half_character(join([half, *map(itemgetter(1), run)]))
                    if text:
                        chunks.append(Chunk(text, thought))
            for chunk in chunks:
                await on_chunk(chunk)
            return reader.whole

        def on_quiet(seconds: float) -> None:
            nonlocal warned
            if not warned:
                warned = True
                self._explain_silence(endpoint, seconds)

        await connection.post(body, on_events, on_quiet)
        if half:
            await on_chunk(Chunk(half, reader.pieces[-1][0]))
        if not reader.whole:
            raise ModelError(f"The reply from {endpoint.provider} was cut off.", "transient")
        # LM Studio's llama.cpp engine answers an overflow with nothing but its count.
        window = endpoint.settings.context_window if endpoint.local else None
        if window and reader.counts and reader.counts.input >= window and not reader.counts.output:
            text = f"The request did not fit the context window of {endpoint.provider}'s model."
            raise ModelError(text, "overflow")
        quirks = endpoint.settings.quirks
        if reader.counts and quirks and quirks.truncates and b'"image_url"' not in body:
            self._warn_if_truncated(len(body), reader.counts)
        return reader

    def _explain_silence(self, endpoint: Endpoint, seconds: float) -> None:
        """A local server's silence is ordinary, so it is explained only once in a session."""
        silence = f"Nothing has come from {endpoint.provider} for {seconds:g} s."
        if not endpoint.local:
            text = (
                f"{silence} The model may be thinking, or the service may be busy. You can wait, "
                "or press Stop, pick another model and send `/retry`."
            )
            self._session.append(Notice(text, "warning"))
        elif not self._explained_local_wait:
            self._explained_local_wait = True
            cause = "Loading a model and reading a prompt can take minutes without a GPU."
            self._session.append(Notice(f"{silence} {cause}"))

    def _warn_if_truncated(self, size: int, counts: Counts) -> None:
        """Warn if Ollama counted far too few tokens. No tokenizer averages 8 bytes a token."""
        if size > 8 * counts.input and not self._warned_of_truncation:
            self._warned_of_truncation = True
            text = (
                f"Ollama read only {counts.input:,} of about {size // 4:,} tokens. Use its own API "
                '(`api = "ollama"`), or restart it with a larger OLLAMA_CONTEXT_LENGTH.'
            )
            self._session.append(Notice(text, "warning"))


def _less_half_character(text: str) -> tuple[str, str]:
    """The text that can be shown, and a final high surrogate, which waits for its other half."""
    if "\ud800" <= text[-1:] <= "\udbff":
        return text[:-1], text[-1]
    return text, ""


@contextmanager
def _reading(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except Reported as reported:
        from dsh_plugins.llm.providers.errors import refusal

        raise refusal(endpoint, reported.args[0]) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        text = f"{endpoint.provider} sent a stream of the wrong shape. Check its `api`."
        raise ModelError(text, "transient") from error
