"""From a model's name to where and how to reach it."""

import os
import re
from typing import Literal

from msgspec import Struct, structs

from dsh_acp.kernel import Failure, Table, did_you_mean
from dsh_acp.seams.llm import AuthRequired


class Provider(Table, frozen=True):
    api: Literal["chat"] | None = None
    base_url: str | None = None
    context_window: int | None = None
    models: tuple[str, ...] | None = None
    needs_key: bool | None = None


BUILT_IN = {
    "deepseek": Provider(
        base_url="https://api.deepseek.com",
        context_window=1_000_000,
        models=("deepseek-flash", "deepseek-v4-pro"),
        needs_key=True,
    )
}


class Endpoint(Struct, frozen=True):
    provider: str
    model: str
    api: str
    base_url: str
    key: str
    window: int | None


class Catalogue:
    def __init__(self, configured: dict[str, Provider]) -> None:
        self._providers = dict(BUILT_IN)
        for name, provider in configured.items():
            changes = {k: v for k, v in structs.asdict(provider).items() if v is not None}
            self._providers[name] = structs.replace(BUILT_IN.get(name, provider), **changes)

    def usable_models(self) -> list[str]:
        return [
            f"{name}/{model}"
            for name, provider in self._providers.items()
            if _variable(name, "API_KEY") or not provider.needs_key
            for model in provider.models or ()
        ]

    def endpoint(self, model: str) -> Endpoint:
        if not model:
            raise AuthRequired(
                "No model is set up. Set DEEPSEEK_API_KEY in the agent's environment, "
                "or name a `model` and its provider in config.toml."
            )
        name, _, id = model.partition("/")
        if not id or name not in self._providers:
            raise Failure(
                f"`{model}` should be `provider/model`, with one of these providers: "
                f"{', '.join(self._providers)}.{did_you_mean(name, self._providers)}"
            )
        provider, key = self._providers[name], _variable(name, "API_KEY")
        if provider.needs_key and not key:
            raise AuthRequired(f"Set {_variable_name(name, 'API_KEY')} in the agent's environment.")
        if not (base_url := _variable(name, "BASE_URL") or provider.base_url):
            raise Failure(f"Give [providers.{name}] a `base_url` in config.toml.")
        api = provider.api or "chat"
        return Endpoint(name, id, api, base_url.rstrip("/"), key, provider.context_window)


def _variable_name(provider: str, suffix: str) -> str:
    return re.sub(r"\W", "_", f"{provider}_{suffix}").upper()


def _variable(provider: str, suffix: str) -> str:
    return os.environ.get(_variable_name(provider, suffix), "").strip()
