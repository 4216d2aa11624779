"""A table of `[mcp]`, which describes one server."""

from typing import Annotated

from msgspec import Meta, field

from dsh_acp.kernel import Table


class OAuthApp(Table, frozen=True):
    """The credentials for a server that takes only apps which were registered in advance."""

    client_id: str = ""
    client_secret: str = ""
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    scopes: str = ""
    issuer: str = ""
    """One that is accepted although the server names another."""


class Server(Table, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    type: str = ""
    """`stdio`, `http` or `sse`. It is needed only for the last."""
    enabled: bool = True
    oauth: OAuthApp = OAuthApp()
    cwd: str = ""
    enabled_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
