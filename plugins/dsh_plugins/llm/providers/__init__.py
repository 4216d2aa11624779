"""Hosted and local models, named `provider/id`, and the pickers that choose among them."""

from importlib import import_module

from msgspec import field

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.http import Http
from dsh_acp.seams.llm import Llm, ModelInfo, OnChunk, Reply
from dsh_acp.seams.messages import Request
from dsh_acp.seams.options import Choice, Option, Options
from dsh_acp.seams.sessions import Opened
from dsh_plugins.llm.providers.catalogue import Catalogue, Provider

needs = (Http, Options)
provides = (Llm,)


class Settings(Table, frozen=True):
    model: str = ""
    providers: dict[str, Provider] = field(default_factory=dict)


class Providers(Llm):
    def __init__(self, http: Http, catalogue: Catalogue) -> None:
        self._http, self._catalogue = http, catalogue

    def info(self, model: str) -> ModelInfo:
        return ModelInfo(self._catalogue.endpoint(model).window)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        endpoint = self._catalogue.endpoint(request.model)
        adapter = import_module(f".{endpoint.api}", __name__)  # they import httpx
        reply: Reply = await adapter.complete(self._http.client(), endpoint, request, on_chunk)
        return reply


def apply(ctx: Context, settings: Settings) -> None:
    catalogue, options = Catalogue(settings.providers), ctx[Options]
    ctx.provide(Llm, Providers(ctx[Http], catalogue))

    def models() -> list[Choice]:
        names = dict.fromkeys([options.get("model"), *catalogue.usable_models()])
        return [Choice(name, name) for name in names if name]

    default = settings.model or next(iter(catalogue.usable_models()), "")
    options.add(ctx, Option("model", "Model", default, models, "model", catalogue.endpoint))

    @ctx.wrap(Opened)
    async def require_a_model(opened: Opened, next: Next[None]) -> None:
        if opened.new:  # an old session can be read without one
            catalogue.endpoint(options.get("model"))
        await next()
