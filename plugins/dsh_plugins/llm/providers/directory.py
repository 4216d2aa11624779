"""The providers as a login sees them, outside any session. A row of its own, for the process."""

from collections.abc import Sequence
from importlib import import_module

import msgspec

from dsh_acp.kernel import ConfigError, Context
from dsh_acp.seams.config import Config
from dsh_acp.seams.credentials import Credentials, ProviderInfo, Providers
from dsh_acp.seams.http import Http, is_loopback
from dsh_plugins.llm.providers import config
from dsh_plugins.llm.providers.catalogue import Catalogue

needs = (Config, Credentials, Http)
provides = (Providers,)


class Directory(Providers):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def known(self) -> Sequence[ProviderInfo]:
        catalogue = self._catalogue()

        def describe(name: str) -> ProviderInfo:
            settings, url = catalogue.settings(name), catalogue.base_url(name)
            local = not settings.needs_key and is_loopback(url)
            default = next(iter(settings.models or ()), "")
            return ProviderInfo(name, url, bool(settings.needs_key), local, default)

        return [describe(name) for name in catalogue.names]

    async def models(self, provider: str, *, key: str = "", base_url: str = "") -> list[str]:
        server, client = self._catalogue().server(provider, key, base_url), self._ctx[Http].client()
        return list(await import_module(".transport", __package__).list_models(client, server))

    def _catalogue(self) -> Catalogue:
        row = self._ctx[Config].resolve().rows["models"]
        try:
            configured = msgspec.convert(
                row.settings.get("providers", {}), dict[str, config.Provider]
            )
        except msgspec.ValidationError as error:
            raise ConfigError(row.describe(str(error), "providers")) from None
        return Catalogue(configured, self._ctx[Credentials])


def apply(ctx: Context) -> None:
    ctx.provide(Providers, Directory(ctx))
