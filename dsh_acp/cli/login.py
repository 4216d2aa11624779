"""Sign in to a provider or an MCP server, store a key, or pick a model on a local server.

Without a terminal, name the provider and pipe the key in.
"""

import getpass
import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from dsh_acp.acp.auth import account_named, sign_in_of
from dsh_acp.acp.probe_session import probe_session
from dsh_acp.boot import boot
from dsh_acp.cli import local_models, logout
from dsh_acp.cli.dialog import Terminal, ask, choose, named_provider
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.flags import add_option_flags
from dsh_acp.kernel import Failure, Scope
from dsh_acp.seams.credentials import Credentials, Pick, ProviderInfo, Providers, variable
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.options import Options
from dsh_acp.seams.sessions import Sessions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "provider", nargs="?", help="such as deepseek, chatgpt, ollama or an MCP server"
    )
    parser.add_argument("--base-url", default="", metavar="URL", help="where its server is")
    parser.add_argument("--forget", action="store_true", help="the same as `dsh-acp logout`")
    add_option_flags(parser)  # an editor repeats the flags that it starts the agent with


async def main(arguments: Namespace) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or Ctrl-C would not end a prompt
    if arguments.forget:
        return await logout.main(arguments)
    async with boot("acp", arguments.patch) as process:
        async with probe_session(process[Sessions]) as scope:
            account = account_named(scope.owner, arguments.provider)
            if account:
                await account.log_in(arguments.provider, Terminal())
                print("Signed in. Open threads connect at their next prompt.")
                return 0
            model = await _log_in(scope, arguments)
        async with probe_session(process[Sessions]) as scope:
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
    provider = named_provider(scope[Providers].known(), arguments.provider or name)
    id = (id if name == provider.name else "") or provider.default_model
    address, key = arguments.base_url, ""
    sign_in = sign_in_of(scope.owner, provider)
    if sign_in:
        if sign_in.takes_pasted_key:
            key = _key(provider, optional=True)
        if not key:
            await sign_in.log_in(provider.name, Terminal())
    elif provider.needs_key:
        key = _key(provider)
    elif provider.local and not address and sys.stdin.isatty():
        address = ask(f"Address [{provider.base_url}]: ")
    if address and not address.lower().startswith(("http://", "https://")):
        raise Failure(
            f"Begin the address `{address}` with http:// or https://. Nothing was stored."
        )
    if sign_in and not key:
        models = await _models_after_sign_in(scope, provider, address, has_one=bool(id))
    else:
        key, models = await _checked(scope, provider, key, address, has_model=bool(id))
    models = local_models.for_chat(models)
    if provider.name == local_models.OLLAMA and not (id or models):
        id = await local_models.offer_to_pull(scope, address or provider.base_url)
    model = f"{provider.name}/{id or _model(provider, models)}"
    if key:
        scope[Credentials].store(provider.name, key)
    takes_key = key or (sign_in and sign_in.takes_pasted_key)
    if takes_key and os.environ.get(variable(provider.name)):
        print(f"{variable(provider.name)} is set, and is used in place of the stored key.")
    scope[Credentials].pick(Pick(model, address))
    return model


async def _models_after_sign_in(
    scope: Scope, provider: ProviderInfo, address: str, *, has_one: bool
) -> list[str]:
    try:
        return await scope[Providers].models(provider.name, base_url=address)
    except ModelError as error:
        if not has_one or error.status in (None, 401, 403):
            raise
        return []  # not every server has a list


async def _checked(
    scope: Scope, provider: ProviderInfo, key: str, address: str, *, has_model: bool
) -> tuple[str, list[str]]:
    """The key that the server takes, and its models."""
    try:
        return key, await scope[Providers].models(provider.name, key=key, base_url=address)
    except ModelError as error:
        refused = error.status in (401, 403)
        if refused and not key:  # a local server, or the user's own, may have been given one
            return await _checked(scope, provider, _key(provider), address, has_model=has_model)
        if refused or not (key and has_model):
            raise Failure(f"{error} Nothing was stored.") from None
        print(harmless(f"The key could not be checked: {error}"))
        return key, []


def _key(provider: ProviderInfo, *, optional: bool = False) -> str:
    otherwise = ", or Enter to sign in with your browser" if optional else ""
    asking = f"Key for {provider.name} (hidden){otherwise}: "
    try:
        key = (getpass.getpass(asking) if sys.stdin.isatty() else input()).strip("\ufeff \t\r")
    except EOFError:
        key = ""
    if not (key or optional) or not (key.isascii() and key.isprintable()) or " " in key:
        raise Failure("That is not a key: paste the key alone. Nothing was stored.")
    return key


def _model(provider: ProviderInfo, models: list[str]) -> str:
    if not models:
        raise Failure(f"{provider.name} has no models. Load one there, and log in again.")
    return models[0] if len(models) == 1 else choose("Model", models)
