"""From a model's name to where and how to reach it."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from msgspec import structs

from dsh_acp.kernel import Context, Failure, did_you_mean
from dsh_acp.seams.credentials import Credentials, tokens_of, variable
from dsh_acp.seams.http import is_loopback
from dsh_acp.seams.llm import AuthRequired
from dsh_acp.seams.providers import Endpoint, Provider, SignIn, Traits, registered
from dsh_plugins.llm.providers.built_in import Shadowable


class Catalogue:
    def __init__(self, ctx: Context, configured: dict[str, Provider]) -> None:
        self._ctx, self._configured = ctx, configured
        self._credentials = ctx[Credentials]
        self.served: dict[str, Traits] = {}
        """What servers have said of their own models, by `provider/id`."""
        self.described: dict[str, Traits] = {}
        """What local servers have said when asked about one model."""
        self.published: dict[str, Traits] = {}
        """What the data set says of them."""

    @property
    def names(self) -> list[str]:
        """The providers' names, in order of preference."""
        added = registered(self._ctx).providers
        first = [name for name, provider in added.items() if not isinstance(provider, Shadowable)]
        return list(dict.fromkeys([*first, *self._configured, *added]))

    def settings(self, model: str) -> Provider:
        """The merged settings of a model, or of a bare provider. The user's config wins."""
        return self._settings(model, registered(self._ctx).providers)

    def _settings(self, model: str, added: dict[str, Provider]) -> Provider:
        name, _, id = model.partition("/")
        configured = self._configured.get(name)
        known: dict[str, Any] = {}
        for layer in (
            self.published.get(model),
            *_with_model(_unless_shadowed(added.get(name), configured), id),
            self.served.get(model),
            self.described.get(model),
            *_with_model(configured, id),
        ):
            if layer:
                known |= {k: v for k, v in structs.asdict(layer).items() if v is not None}
        dialect = added.get(known.get("dialect", ""))
        if dialect and dialect.quirks and not (configured and configured.quirks):
            known["quirks"] = dialect.quirks
        if dialect and dialect.server:
            known = {"server": dialect.server, "holds_schema": dialect.holds_schema} | known
        if known.get("api") == "ollama":
            known = {"server": "ollama", "holds_schema": True} | known
        if known.get("key_command"):
            known["sign_in"] = "command"
        return Provider(**known)

    def base_url(self, name: str) -> str:
        """The environment's, or else the config's, the login's or the usual one."""
        if chosen := _base_url_variable(name) or self._configured.get(name, Provider()).base_url:
            return chosen.strip()
        picked = self._credentials.picked()
        if picked and picked.base_url and picked.model.startswith(f"{name}/"):
            return picked.base_url
        return self.settings(name).base_url or ""

    def usual_url(self, name: str) -> str:
        """Where a provider really is, when the user may reach it through a proxy."""
        added = registered(self._ctx).providers.get(name)
        return added.base_url if added and added.base_url else self.base_url(name)

    def is_local(self, name: str) -> bool:
        """Whether a provider's models run on the user's hardware. A local proxy does not count."""
        settings = self.settings(name)
        if settings.server:
            return True
        return not settings.needs_key and is_loopback(self.usual_url(name))

    def is_chosen(self, name: str) -> bool:
        """Whether the user has pointed at this server, as opposed to its being built in."""
        return name in self._configured or bool(_base_url_variable(name))

    def has_key(self, name: str, settings: Provider) -> bool:
        if settings.key_command or self._credentials.key(name):
            return True
        return bool(settings.sign_in and self._credentials.key(tokens_of(name)))

    def default_models(self) -> Iterator[str]:
        """The models that are named for each provider that can be used."""
        added = registered(self._ctx).providers
        for name in self.names:
            provider = self._settings(name, added)
            if provider.models and (not provider.needs_key or self.has_key(name, provider)):
                yield from (f"{name}/{model}" for model in provider.models)

    def default_model(self) -> str:
        picked = self._credentials.picked()
        return picked.model if picked else next(self.default_models(), "")

    def endpoint(self, model: str) -> Endpoint:
        if not model and "deepseek" not in self.names:
            raise AuthRequired(
                "No model is set up, and no running plugin provides the default provider, "
                "deepseek. Run `dsh-acp login`, or name a `model` in config.toml."
            )
        if not model:
            raise AuthRequired(
                "No model is set up. Run `dsh-acp login`, set DEEPSEEK_API_KEY in the agent's "
                "environment, or name a `model` in config.toml."
            )
        name, _, id = model.partition("/")
        names = self.names
        if not id or name not in names:
            unknown = (
                f"`{model}` should be `provider/model`, with one of these providers: "
                f"{', '.join(names)}.{did_you_mean(name, names)}"
            )
            # A plugin that failed may be the one that was to add this provider.
            raise Failure("\n".join([unknown, *self._ctx.scope.problems()]))
        return structs.replace(self.server(name), model=id, settings=self.settings(model))

    def server(self, name: str, key: str = "", base_url: str = "") -> Endpoint:
        settings, key = self.settings(name), key.strip() or self._credentials.key(name)
        self._check_names(name, settings)
        if settings.needs_key and not key and not self.has_key(name, settings):
            sign_in = self.sign_in(settings)
            if sign_in and not sign_in.takes_pasted_key:
                # Another window, or a request in the background, may have found it dead.
                raise AuthRequired(
                    f"You are not signed in to {name}, or the sign-in has expired or was revoked. "
                    f"Run `dsh-acp login {name}`."
                )
            raise AuthRequired(
                f"There is no key for {name}. Run `dsh-acp login`, or set "
                f"{variable(name)} in the agent's environment."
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
        return Endpoint(name, "", settings, base_url, key, self.is_local(name))

    def sign_in(self, settings: Provider) -> SignIn | None:
        """A provider whose sign-in is switched off still takes a key."""
        make = registered(self._ctx).sign_ins.get(settings.sign_in or "")
        return make() if make else None

    def check_config(self) -> None:
        for name in self._configured:
            self._check_names(name, self.settings(name))

    def _check_names(self, provider: str, settings: Provider) -> None:
        found = registered(self._ctx)
        users_own = settings.key_command or self._configured.get(provider, Provider()).sign_in
        # Only a provider that asks for a key in its place can do without its sign-in.
        needs_sign_in = users_own or not settings.needs_key
        for setting, name, known in (
            ("api", settings.api or "chat", found.wires),
            ("dialect", settings.dialect, found.providers),
            ("sign_in", needs_sign_in and settings.sign_in, found.sign_ins),
        ):
            if name and name not in known:
                raise Failure(
                    f"[providers.{provider}]: `{setting}` cannot be '{name}', "
                    f"which no running plugin provides. Choose from: {', '.join(known)}."
                )


def _with_model(provider: Provider | None, id: str) -> Iterator[Traits]:
    if provider:
        yield provider
        for pattern, traits in (provider.per_model or {}).items():
            if id == pattern or fnmatchcase(id, pattern):
                yield traits


def _unless_shadowed(added: Provider | None, configured: Provider | None) -> Provider | None:
    if not (isinstance(added, Shadowable) and configured and configured.base_url):
        return added
    is_the_same = configured.base_url.rstrip("/") == added.base_url
    return added if is_the_same else Provider(quirks=added.quirks)


def _base_url_variable(name: str) -> str:
    return os.environ.get(variable(name, "BASE_URL"), "").strip()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
