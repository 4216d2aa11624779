"""Store a provider's key, or pick a model on a local server.

Without a terminal, name the provider and pipe the key in.
"""

import getpass
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from dsh_acp.acp.trial import trial_session
from dsh_acp.boot import boot
from dsh_acp.cli.flags import add_option_flags
from dsh_acp.cli.render import harmless
from dsh_acp.kernel import Failure, Scope, did_you_mean
from dsh_acp.seams.credentials import Credentials, Pick, ProviderInfo, Providers, variable
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.options import Options
from dsh_acp.seams.sessions import Sessions

MAX_LISTED = 30


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("provider", nargs="?", help="such as deepseek or ollama")
    parser.add_argument("--base-url", default="", metavar="URL", help="where its server is")
    parser.add_argument("--forget", action="store_true", help="remove what was stored")
    add_option_flags(parser)  # an editor repeats the flags that it starts the agent with


async def main(arguments: Namespace) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or Ctrl-C would not end a prompt
    async with boot("acp", arguments.patch) as process:
        if arguments.forget:
            named = arguments.provider and _provider(process[Providers].known(), arguments.provider)
            process[Credentials].forget(named.name if named else None)
            print("Forgotten. A key in the environment still applies.")
            return 0
        async with trial_session(process[Sessions]) as scope:
            model = await _log_in(scope, arguments)
        async with trial_session(process[Sessions]) as scope:
            chosen = scope[Options].get("model")
    if chosen == model:
        print(harmless(f"Ready. New threads use {model}."))
    else:
        print(
            harmless(f"Saved, but new threads use {chosen}, as your config or DSH_ACP_MODEL says.")
        )
    return 0


async def _log_in(scope: Scope, arguments: Namespace) -> str:
    name, _, id = (arguments.model or "").partition("/")
    provider = _provider(scope[Providers].known(), arguments.provider or name)
    id = id if name == provider.name else ""
    address, key = arguments.base_url, ""
    if provider.needs_key:
        key = _key(provider)
    elif provider.local and not address and sys.stdin.isatty():
        address = _line(f"Address [{provider.base_url}]: ")
    models: list[str] | None = None
    while models is None:
        try:
            models = await scope[Providers].models(provider.name, key=key, base_url=address)
        except ModelError as error:
            refused = error.status in (401, 403)
            if refused and not key:  # a local server, or the user's own, may have been given one
                key = _key(provider)
            elif refused or not (key and (id or provider.default_model)):
                raise Failure(f"{error} Nothing was stored.") from None
            else:
                print(harmless(f"The key could not be checked: {error}"))
                models = []
    model = f"{provider.name}/{id or provider.default_model or _model(provider, models)}"
    if key:
        scope[Credentials].store(provider.name, key)
        if os.environ.get(variable(provider.name)):
            print(f"{variable(provider.name)} is set, and is used in place of the stored key.")
    scope[Credentials].pick(Pick(model, address))
    return model


def _provider(known: Sequence[ProviderInfo], name: str) -> ProviderInfo:
    by_name = {provider.name.lower(): provider for provider in known}
    name = (name or _choose("Provider", list(by_name))).lower()
    if name not in by_name:
        hint = did_you_mean(name, by_name)
        raise Failure(f"There is no provider `{name}`. There are: {', '.join(by_name)}.{hint}")
    return by_name[name]


def _key(provider: ProviderInfo) -> str:
    asking = f"Key for {provider.name} (hidden): "
    try:
        key = (getpass.getpass(asking) if sys.stdin.isatty() else input()).strip("\ufeff \t\r")
    except EOFError:
        key = ""
    if not (key and key.isascii() and key.isprintable()) or " " in key:
        raise Failure("That is not a key: paste the key alone. Nothing was stored.")
    return key


def _model(provider: ProviderInfo, models: list[str]) -> str:
    if not models:
        raise Failure(f"{provider.name} has no models. Load one there, and log in again.")
    return models[0] if len(models) == 1 else _choose("Model", models)


def _choose(what: str, names: list[str]) -> str:
    numbered = {str(n): name for n, name in enumerate(names[:MAX_LISTED], start=1)}
    for number, name in numbered.items():
        print(harmless(f"{number:>3}  {name}"))
    while True:
        answer = _line(f"{what}, by number or name [1]: ") or "1"
        if chosen := numbered.get(answer) or {n.lower(): n for n in names}.get(answer.lower()):
            return chosen
        print(harmless(f"There is no `{answer}`.{did_you_mean(answer, names)}"))


def _line(asking: str) -> str:
    try:
        return input(asking).strip()
    except EOFError:
        raise Failure("No answer came. See `dsh-acp login --help`.") from None
