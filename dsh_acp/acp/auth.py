"""Signing in. The work is done by `dsh-acp login`, which a client may offer to run."""

import os
import sys

from dsh_acp.acp import params
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.trial import trial_session, usable_model
from dsh_acp.kernel import Context
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.data import Json
from dsh_acp.seams.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.sessions import Sessions

METHOD = "login"


def method(traits: Traits) -> Json:
    method: Json = {
        "name": "Set up a model",
        "description": "Run `dsh-acp login` in a terminal to store a key or pick a local server.",
    }
    if traits.login_by_arguments:
        method |= {"type": "terminal", "args": ["login"]}
    if traits.login_by_command:
        # The editor's terminal does not have our environment, and must find the same home.
        env = {name: os.environ[name] for name in ("DSH_ACP_HOME",) if name in os.environ}
        command = {"command": sys.executable, "args": ["-P", "-m", "dsh_acp", "login"], "env": env}
        method["_meta"] = {"terminal-auth": {"label": "dsh-acp login", **command}}
    return method


async def authenticate(ctx: Context, asked: params.Authenticate) -> None:
    if asked.method_id != METHOD:
        raise RpcError(BAD_PARAMS, f"There is no method `{asked.method_id}`. Use `login`.")
    async with trial_session(ctx[Sessions]) as scope:
        usable_model(scope)


async def logout(ctx: Context, _: params.Params) -> None:
    ctx[Credentials].forget()
