"""The built-in sign-ins. Each row adds one, which is imported when a provider first needs it."""

from functools import cache
from typing import Literal

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.http import Http
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.providers import SignIn, add_sign_in

needs = (Credentials, Home, Http, Processes)


class Settings(Table, frozen=True):
    flow: Literal["chatgpt", "openrouter", "command"]
    label: str = ""
    issuer: str = ""
    """The address of the authorisation server."""


def apply(ctx: Context, settings: Settings) -> None:
    @cache
    def make() -> SignIn:
        issuer = settings.issuer.rstrip("/")
        match settings.flow:
            case "chatgpt":
                from dsh_plugins.llm.sign_ins.chatgpt import ChatGpt

                return ChatGpt(ctx, issuer)
            case "openrouter":
                from dsh_plugins.llm.sign_ins.openrouter import OpenRouter

                return OpenRouter(ctx, issuer)
            case "command":
                from dsh_plugins.llm.sign_ins.command import KeyCommand

                return KeyCommand(ctx)

    add_sign_in(ctx, settings.flow, make, settings.label)
