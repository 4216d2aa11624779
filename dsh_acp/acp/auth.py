"""Signing in and out. A client that can run `dsh-acp login` in a terminal is offered that. Any
other is offered the sign-ins that need only a browser."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import anyio

from dsh_acp.acp import params
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.probe_session import probe_session, usable_model
from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.credentials import Credentials, Pick, ProviderInfo, Providers, tokens_of
from dsh_acp.seams.providers import Dialog, FindAccounts, SignIn, registered
from dsh_acp.seams.sessions import Sessions

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared

METHOD = "login"

log = logging.getLogger(__name__)


class BrowserOnly(Dialog):
    def say(self, text: str) -> None:
        log.info(text)

    def choose(self, what: str, names: Sequence[str]) -> str:
        return names[0]

    async def visit(self, url: str) -> None:
        from dsh_acp.seams.browser import open_browser

        if not await open_browser(url):
            raise Failure("No browser could be opened here. Run `dsh-acp login` in a terminal.")

    async def pasted(self) -> NoReturn:
        while True:
            await anyio.sleep_forever()


def methods(ctx: Context, traits: Traits) -> dict[str, shared.AuthMethod]:
    """The sign-in methods, by id.

    Some clients call the first unasked, so it never opens a browser.
    """
    offered = {METHOD: _terminal_method(traits)}
    if not (traits.login_by_arguments or traits.login_by_command):
        for name, label in _browser_sign_ins(ctx).items():
            offered[name] = {"name": label, "description": "Sign in with your browser."}
    return offered


async def authenticate(ctx: Context, asked: params.Authenticate) -> None:
    if asked.method_id != METHOD and asked.method_id not in _browser_sign_ins(ctx):
        raise RpcError(BAD_PARAMS, f"There is no method `{asked.method_id}`. Use `login`.")
    async with probe_session(ctx[Sessions]) as scope:
        if asked.method_id == METHOD:
            usable_model(scope)
        else:
            await _sign_in(scope.owner, asked.method_id)


async def logout(ctx: Context, _: params.Params) -> None:
    await log_out(ctx, BrowserOnly())


async def log_out(ctx: Context, dialog: Dialog, name: str | None = None) -> None:
    """Revoke and forget one provider's sign-in, or all. It forgets even if it cannot revoke."""
    try:
        async with probe_session(ctx[Sessions]) as scope:
            for provider in scope[Providers].known():
                sign_in = sign_in_of(scope.owner, provider)
                if sign_in and name in (None, provider.name):
                    await sign_in.log_out(provider.name, dialog)
    except Failure as failure:
        dialog.say(f"A sign-in may not have been revoked: {failure}")
    if name is None:
        await _revoke_the_rest(ctx, dialog)
    ctx[Credentials].forget(name)
    if name:
        ctx[Credentials].forget(tokens_of(name))


async def _revoke_the_rest(ctx: Context, dialog: Dialog) -> None:
    """Tokens that are no provider's, such as those for the MCP servers of any workspace."""
    from dsh_acp.seams.oauth import OAuth

    suffix = tokens_of("")
    try:
        names = ctx[Credentials].names()
    except Failure:  # a damaged store, which forgetting it cures
        return
    for name in names:
        if name.endswith(suffix):
            try:
                await OAuth(ctx, name.removesuffix(suffix)).sign_out()
            except Failure as failure:
                dialog.say(f"A sign-in may not have been revoked: {failure}")


def account_named(ctx: Context, name: str) -> SignIn | None:
    """A sign-in that is no provider's. `mcp:` tells it from a provider of the same name."""
    if not name or any(name.lower() == each.name.lower() for each in ctx[Providers].known()):
        return None
    by_name = {known.lower(): sign_in for known, sign_in in ctx.collect_nowait(FindAccounts())}
    return by_name.get(name.lower().removeprefix("mcp:"))


def sign_in_of(ctx: Context, provider: ProviderInfo) -> SignIn | None:
    make = registered(ctx).sign_ins.get(provider.sign_in)
    return make() if make else None


def _terminal_method(traits: Traits) -> shared.AuthMethod:
    method: shared.AuthMethod = {
        "name": "Set up a model",
        "description": "Run `dsh-acp login` to sign in, store a key or pick a local server.",
    }
    if traits.login_by_arguments:
        method["type"] = "terminal"
        method["args"] = ["login"]
    if traits.login_by_command:
        # The editor's terminal does not have our environment, and must find the same home.
        env = {name: os.environ[name] for name in ("DSH_ACP_HOME",) if name in os.environ}
        command: shared.LoginCommand = {
            "label": "dsh-acp login",
            "command": sys.executable,
            "args": ["-P", "-m", "dsh_acp", "login"],
            "env": env,
        }
        method["_meta"] = {"terminal-auth": command}
    return method


def _browser_sign_ins(ctx: Context) -> dict[str, str]:
    """The label for each provider that has one."""
    found = registered(ctx)
    labels = {name: found.labels.get(p.sign_in or "") for name, p in found.providers.items()}
    return {name: label for name, label in labels.items() if label}


async def _sign_in(ctx: Context, name: str) -> None:
    provider = next(each for each in ctx[Providers].known() if each.name == name)
    sign_in = sign_in_of(ctx, provider)
    if sign_in is None:
        raise Failure(f"Your config gives {name} no sign-in. Run `dsh-acp login`.")
    await sign_in.log_in(name, BrowserOnly())
    models = (
        [provider.default_model] if provider.default_model else await ctx[Providers].models(name)
    )
    if not models:
        raise Failure(f"You are signed in, but {name} offers no model. Run `dsh-acp login`.")
    ctx[Credentials].pick(Pick(f"{name}/{models[0]}"))
