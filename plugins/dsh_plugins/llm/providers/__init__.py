"""Hosted and local models, named `provider/id`, and the pickers that choose among them."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import anyio
from msgspec import Meta, field

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.lib.storage import save
from dsh_acp.seams.agent import Ask
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials, Providers
from dsh_acp.seams.endpoints import EFFORTS, KEY_IN_CONFIG
from dsh_acp.seams.events import SamplingSet, Usage
from dsh_acp.seams.http import Http
from dsh_acp.seams.llm import Learn, Llm, ModelError, ModelInfo, OnChunk, Reply, check_logged
from dsh_acp.seams.messages import Request
from dsh_acp.seams.options import Choice, Option, Options
from dsh_acp.seams.providers import Provider
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_plugins.llm.providers.catalogue import Catalogue
from dsh_plugins.llm.providers.directory import Directory

if TYPE_CHECKING:
    from dsh_acp.seams.wire import Counts
    from dsh_plugins.llm.providers.exchange import Exchange
    from dsh_plugins.llm.providers.learning import Learner

needs = (Credentials, Home, Http, Options, Session)
wants = (Commands,)
provides = (Llm, Providers)

# Zed drops what comes right after the reply that opens a session.
ASK_SERVERS_AFTER_SECONDS = 0.15
WARM_UP_AFTER_SECONDS = 0.5
MAX_RECENT = 5
MAX_SERVED = 12
"""How many of a server's own models the picker takes."""


class Settings(Table, frozen=True):
    model: str = ""
    thinking: str = "default"
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    seed: int | None = None
    providers: dict[str, Provider] = field(default_factory=dict)
    api_key: Annotated[str | None, Meta(description="Refused: run `dsh-acp login`")] = None

    def __post_init__(self) -> None:
        if self.api_key is not None:
            raise ValueError(KEY_IN_CONFIG)


class Models(Llm):
    def __init__(self, ctx: Context, catalogue: Catalogue, settings: Settings) -> None:
        self._ctx, self._catalogue = ctx, catalogue
        self._sampling = SamplingSet(settings.temperature, settings.seed)

    def info(self, model: str) -> ModelInfo:
        settings = self._catalogue.settings(model)
        images, holds_schema = bool(settings.images), bool(settings.holds_schema)
        return ModelInfo(settings.context_window, images, settings.parameters, holds_schema)

    async def ask_if_local(self, model: str) -> None:
        if self._catalogue.is_local(model.partition("/")[0]):
            await self.learner.ask_local_server(model)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        check_logged(request)
        if request.model not in self._catalogue.described:
            await self.ask_if_local(request.model)
        looked_up = self.look_up(request.model)
        message, reader = await self._exchange.send(request, on_chunk)
        if looked_up:
            await looked_up.wait()
        usage = self._usage(request.model, reader.counts) if reader.counts else None
        return Reply(message, reader.stop, usage)

    def look_up(self, model: str) -> anyio.Event | None:
        settings = self._catalogue.settings(model)
        if settings.context_window and settings.price:
            return None
        return self.learner.begin(model)

    async def warm_up(self) -> None:
        """Load the HTTP client while the user types."""
        await anyio.sleep(WARM_UP_AFTER_SECONDS)
        self._ctx[Http].client()
        _ = self._exchange

    @cached_property
    def learner(self) -> Learner:
        from dsh_plugins.llm.providers.learning import Learner

        return Learner(self._ctx, self._catalogue)

    @cached_property
    def _exchange(self) -> Exchange:
        from dsh_plugins.llm.providers.exchange import Exchange

        return Exchange(self._ctx, self._catalogue, self._sampling)

    def _usage(self, model: str, counts: Counts) -> Usage:
        settings, cost = self._catalogue.settings(model), counts.cost
        if cost is None and settings.price:
            cost = settings.price.of(counts.input, counts.cached, counts.written, counts.output)
        return Usage(counts.input, counts.output, counts.cached, cost, settings.context_window)


class Picker:
    """Keeps the list short: recent models, each provider's defaults, and a few of a server's."""

    def __init__(self, ctx: Context, catalogue: Catalogue) -> None:
        self._options, self._catalogue = ctx[Options], catalogue
        self._recent_file = ctx[Home].data / "recent-models"

    def models(self) -> list[Choice]:
        recent = filter(self._is_usable, self._recent())
        names = [*self._catalogue.default_models(), *self._served(), *recent]
        names.append(self._options.get("model"))
        return [Choice(name, name) for name in dict.fromkeys(names) if name]

    def depths(self) -> list[Choice]:
        efforts = self._catalogue.settings(self._options.get("model")).efforts
        efforts = EFFORTS if efforts is None else efforts
        names = dict.fromkeys(["default", *efforts, self._options.get("thinking")])
        return [Choice(name, f"Thinking: {name}") for name in names]

    def remember(self, model: str) -> None:
        recent = list(dict.fromkeys([model, *self._recent()]))[:MAX_RECENT]
        with suppress(Failure):  # the picker is only the shorter for it
            save(self._recent_file, "\n".join(recent).encode(errors="replace"))

    def _recent(self) -> list[str]:
        try:
            return self._recent_file.read_text("utf-8", "replace").splitlines()
        except OSError:
            return []

    def _served(self) -> list[str]:
        offered, counts = [], Counter[str]()
        for model in self._catalogue.served:
            name = model.partition("/")[0]
            counts[name] += 1
            if counts[name] <= MAX_SERVED and self._catalogue.settings(name).models is None:
                offered.append(model)
        return offered

    def _is_usable(self, model: str) -> bool:
        try:
            self._catalogue.endpoint(model)
        except Failure:
            return False
        return True


async def _with_a_next_step(_: Ask, ask: Next[Reply]) -> Reply:
    """Add advice to an error that none of the later rows could recover from."""
    try:
        return await ask()
    except ModelError as error:
        if error.kind in ("overflow", "image", "reasoning"):
            error.args = (f"{error} Send `/compact` and then `/retry`, or pick another model.",)
        raise


def apply(ctx: Context, settings: Settings) -> None:
    catalogue, options = Catalogue(ctx, settings.providers), ctx[Options]
    llm, picker = Models(ctx, catalogue, settings), Picker(ctx, catalogue)
    ctx.provide(Llm, llm)
    ctx.provide(Providers, Directory(ctx, lambda: catalogue))

    async def ask_servers() -> None:
        await anyio.sleep(ASK_SERVERS_AFTER_SECONDS)
        model = options.get("model")
        ctx.spawn(llm.ask_if_local, model)
        for name in catalogue.names:
            is_current = model.startswith(f"{name}/")
            if is_current and llm.look_up(model):
                continue
            if (is_current or catalogue.is_chosen(name)) and not catalogue.settings(name).models:
                ctx.spawn(llm.learner.ask_server, name)

    async def changed() -> None:
        picker.remember(options.get("model"))
        ctx.spawn(ask_servers)

    default = settings.model or catalogue.default_model()
    options.add(
        ctx, Option("model", "Model", default, picker.models, "model", catalogue.endpoint, changed)
    )
    options.add(
        ctx, Option("thinking", "Thinking", settings.thinking, picker.depths, "thought_level")
    )

    ctx.on(Learn)(lambda wanted: llm.ask_if_local(wanted.model))
    ctx.wrap(Ask, at="advice")(_with_a_next_step)

    @ctx.wrap(Opened)
    async def require_a_model(opened: Opened, next: Next[None]) -> None:
        if opened.new:  # an old session can be read without one
            catalogue.check_config()
            catalogue.endpoint(options.get("model"))
        await next()
        ctx.spawn(ask_servers)
        ctx.spawn(llm.warm_up)

    if commands := ctx.get(Commands):

        @commands.add(ctx, hint="part of a model's name")
        async def model(text: str) -> str:
            """Search all your providers' models, and switch to one"""
            learner = llm.learner
            from dsh_plugins.llm.providers.search import switch

            return await switch(text, options, catalogue, learner)
