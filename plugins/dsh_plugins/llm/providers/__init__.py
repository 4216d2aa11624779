"""Hosted and local models, named `provider/id`, and the pickers that choose among them."""

import logging
from functools import cached_property
from importlib import import_module

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.http import Http
from dsh_acp.seams.llm import Llm, ModelInfo, OnChunk, Reply
from dsh_acp.seams.messages import Request
from dsh_acp.seams.options import Choice, Option, Options, OptionsChanged
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_plugins.llm.providers.catalogue import Catalogue
from dsh_plugins.llm.providers.config import EFFORTS, Settings

needs = (Credentials, Http, Options, Session)
provides = (Llm,)

log = logging.getLogger(__name__)

# Zed drops what comes right after the reply that opens a session.
ASK_SERVERS_AFTER_SECONDS = 0.15
WARM_UP_AFTER_SECONDS = 0.5


class Models(Llm):
    def __init__(self, ctx: Context, catalogue: Catalogue) -> None:
        self._ctx, self._catalogue = ctx, catalogue

    def info(self, model: str) -> ModelInfo:
        settings = self._catalogue.settings(model)
        return ModelInfo(settings.context_window, bool(settings.images))

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        return await self._exchange.complete(request, on_chunk)

    async def warm_up(self) -> None:
        """Load the HTTP client and the wires while the user types."""
        await anyio.sleep(WARM_UP_AFTER_SECONDS)
        _ = self._exchange

    @cached_property
    def _exchange(self) -> Llm:
        client = self._ctx[Http].client()
        module = import_module(".exchange", __name__)  # which needs httpx
        exchange: Llm = module.Exchange(client, self._catalogue, self._ctx[Session])
        return exchange


def apply(ctx: Context, settings: Settings) -> None:
    catalogue, options = Catalogue(settings.providers, ctx[Credentials]), ctx[Options]
    ctx.provide(Llm, llm := Models(ctx, catalogue))

    def models() -> list[Choice]:
        names = dict.fromkeys([*catalogue.usable_models(), options.get("model")])
        return [Choice(name, name) for name in names if name]

    def depths() -> list[Choice]:
        efforts = catalogue.settings(options.get("model")).efforts
        efforts = EFFORTS if efforts is None else efforts
        names = dict.fromkeys(["default", *efforts, options.get("thinking")])
        return [Choice(name, f"Thinking: {name}") for name in names]

    async def ask_server(name: str) -> None:
        await anyio.sleep(ASK_SERVERS_AFTER_SECONDS)
        try:
            server, client = catalogue.server(name), ctx[Http].client()
            served = await import_module(".transport", __name__).list_models(client, server)
        except Failure as failure:
            log.warning("cannot list the models of %s: %s", name, failure)
        else:
            catalogue.served |= {f"{name}/{id}": traits for id, traits in served.items()}
            ctx.emit(OptionsChanged())

    async def ask_chosen_servers() -> None:
        for name in catalogue.names:
            chosen = catalogue.is_chosen(name) or options.get("model").startswith(f"{name}/")
            if chosen and catalogue.settings(name).models is None:
                ctx.spawn(ask_server, name)

    model = settings.model or catalogue.default_model()
    options.add(
        ctx,
        Option("model", "Model", model, models, "model", catalogue.endpoint, ask_chosen_servers),
    )
    options.add(ctx, Option("thinking", "Thinking", settings.thinking, depths, "thought_level"))

    @ctx.wrap(Opened)
    async def require_a_model(opened: Opened, next: Next[None]) -> None:
        if opened.new:  # an old session can be read without one
            catalogue.endpoint(options.get("model"))
        await next()
        await ask_chosen_servers()
        ctx.spawn(llm.warm_up)
