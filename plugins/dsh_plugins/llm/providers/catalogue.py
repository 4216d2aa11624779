"""From a model's name to where and how to reach it."""

import os
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct, structs

from dsh_acp.kernel import Failure, did_you_mean
from dsh_acp.seams.credentials import Credentials, variable
from dsh_acp.seams.llm import AuthRequired
from dsh_plugins.llm.providers.built_in import MODELS, PROVIDERS
from dsh_plugins.llm.providers.config import Provider, Traits


class Endpoint(Struct, frozen=True):
    provider: str
    model: str
    """Its id, without the provider."""
    settings: Provider
    base_url: str
    key: str


class Catalogue:
    def __init__(self, configured: dict[str, Provider], credentials: Credentials) -> None:
        self._configured, self._credentials = configured, credentials
        self.names = list(PROVIDERS | configured)
        self.served: dict[str, Traits] = {}
        """What servers have said of their own models, by `provider/id`."""

    def settings(self, model: str) -> Provider:
        """All that is known of a model, or of a bare provider. The user has the last word."""
        name = model.partition("/")[0]
        known: dict[str, Any] = {}
        for layer in (
            PROVIDERS.get(name),
            MODELS.get(model),
            self.served.get(model),
            self._configured.get(name),
        ):
            if layer:
                known |= {k: v for k, v in structs.asdict(layer).items() if v is not None}
        return Provider(**known)

    def base_url(self, name: str) -> str:
        """The environment's, or else the config's, the login's or the usual one."""
        if chosen := _base_url_variable(name) or self._configured.get(name, Provider()).base_url:
            return chosen.strip()
        picked = self._credentials.picked()
        if picked and picked.base_url and picked.model.startswith(f"{name}/"):
            return picked.base_url
        return self.settings(name).base_url or ""

    def is_chosen(self, name: str) -> bool:
        """Whether the user has pointed at this server, as opposed to its being built in."""
        return name in self._configured or bool(_base_url_variable(name))

    def usable_models(self) -> list[str]:
        listed = [
            f"{name}/{model}"
            for name in self.names
            if (provider := self.settings(name)).models
            and (not provider.needs_key or self._credentials.key(name))
            for model in provider.models
        ]
        return [*listed, *self.served]

    def default_model(self) -> str:
        picked = self._credentials.picked()
        return picked.model if picked else next(iter(self.usable_models()), "")

    def endpoint(self, model: str) -> Endpoint:
        if not model:
            raise AuthRequired(
                "No model is set up. Run `dsh-acp login`, set DEEPSEEK_API_KEY in the agent's "
                "environment, or name a `model` in config.toml."
            )
        name, _, id = model.partition("/")
        if not id or name not in self.names:
            raise Failure(
                f"`{model}` should be `provider/model`, with one of these providers: "
                f"{', '.join(self.names)}.{did_you_mean(name, self.names)}"
            )
        return structs.replace(self.server(name), model=id, settings=self.settings(model))

    def server(self, name: str, key: str = "", base_url: str = "") -> Endpoint:
        settings, key = self.settings(name), key.strip() or self._credentials.key(name)
        if settings.needs_key and not key:
            raise AuthRequired(
                f"There is no key for {name}. Run `dsh-acp login`, or set {variable(name)} in "
                "the agent's environment."
            )
        if not (key.isascii() and key.isprintable()):
            raise AuthRequired(
                f"The key for {name} holds characters that no key has. Copy it again."
            )
        base_url = base_url or self.base_url(name)
        if not _is_web_address(base_url):
            raise Failure(
                f"Give [providers.{name}] a `base_url` that begins with http:// or https://, in "
                f"config.toml or {variable(name, 'BASE_URL')}."
            )
        return Endpoint(name, "", settings, base_url, key)


def _base_url_variable(name: str) -> str:
    return os.environ.get(variable(name, "BASE_URL"), "").strip()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
