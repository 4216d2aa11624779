"""The user's sign-in at one HTTP server.

Tokens are kept under the server's address and not its name, so a project that reuses a name for
another address gets none.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.oauth import OAuth, OAuthError, SignedOut
from dsh_acp.seams.providers import Dialog, SignIn
from dsh_plugins.servers.mcp.config import Server


class Challenge(Struct, frozen=True):
    """A server's demand for a sign-in."""

    token: str
    """The one that it refused, if one was sent."""
    scope: str = ""
    wants_wider_scope: bool = False


class Account(SignIn):
    def __init__(self, ctx: Context, name: str, server: Server) -> None:
        self._ctx, self._name, self._server = ctx, name, server
        self._oauth = OAuth(ctx, f"mcp {server.url}")
        self.accepted_issuer = ""
        self.challenge: Challenge | None = None
        self.trouble: Failure | None = None
        """Why the latest renewal failed, if not because the sign-in has ended."""

    @staticmethod
    def fits(server: Server) -> bool:
        has_own_token = any(k.lower() == "authorization" and v for k, v in server.headers.items())
        return not (server.command or has_own_token)

    @property
    def stored_token(self) -> str:
        with suppress(Failure):  # `token` reports a damaged store
            if tokens := self._oauth.stored():
                return tokens.access
        return ""

    @property
    def need(self) -> str:
        """What the user has to do, in words that follow the server's name. Any process's sign-in
        ends it."""
        if not self.challenge or self.stored_token not in ("", self.challenge.token):
            return ""
        what = "wider access" if self.challenge.wants_wider_scope else "a sign-in"
        return f"needs {what}: type `/mcp login {self._name}`"

    async def token(self, refused: str = "") -> str:
        """A token that is good now, or else "". An error here would end the whole connection."""
        self.trouble = None
        try:
            return await self._oauth.access_token(refused)
        except SignedOut:
            return ""
        except Failure as failure:
            self.trouble = failure
            return ""

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn an error that a challenge has caused into the advice to sign in."""
        before = self.challenge
        try:
            yield
        except Exception:
            if self.trouble:
                raise self.trouble from None
            if self.challenge is before or not self.need:
                raise
            raise SignedOut(f"The MCP server `{self._name}` {self.need}.") from None

    async def log_in(self, provider: str, dialog: Dialog) -> None:
        from dsh_plugins.servers.mcp.authorization import Authorization

        demanded = self.challenge.scope if self.challenge else ""
        issuer = self.accepted_issuer or self._server.oauth.issuer
        await Authorization(self._ctx, self._oauth, self._name, self._server, issuer).obtain(
            dialog, demanded
        )
        self.challenge = None

    async def log_out(self, provider: str, dialog: Dialog) -> None:
        try:
            await self._oauth.sign_out()
        except OAuthError as error:
            dialog.say(f"The sign-in is forgotten, but was not revoked. {error}")
