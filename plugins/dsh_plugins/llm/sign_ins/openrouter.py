"""OpenRouter's PKCE flow, which ends in an ordinary key."""

from urllib.parse import urlencode

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.providers import Dialog, SignIn


class OpenRouter(SignIn):
    takes_pasted_key = True

    def __init__(self, ctx: Context, issuer: str) -> None:
        self._ctx, self._issuer = ctx, issuer

    async def log_in(self, provider: str, dialog: Dialog) -> None:
        from dsh_acp.seams.browser import Visit, authorize
        from dsh_acp.seams.oauth import OAuth, OAuthError

        method = {"code_challenge_method": "S256"}

        async def page(visit: Visit) -> str:
            query = {"callback_url": visit.redirect_uri, "code_challenge": visit.challenge}
            return f"{self._issuer}/auth?{urlencode(query | method)}"

        visit = await authorize(dialog, page, "/auth/{state}")
        proof = {"code": visit.answer["code"], "code_verifier": visit.verifier, **method}
        try:
            answer = await OAuth(self._ctx, provider).fetch(
                f"{self._issuer}/api/v1/auth/keys", proof
            )
        except OAuthError as error:
            raise Failure(f"{error} Nothing was stored. Sign in again.") from None
        if not isinstance(answer.get("key"), str):
            raise Failure("OpenRouter sent no key. Sign in again, or paste a key.")
        self._ctx[Credentials].store(provider, answer["key"])

    async def log_out(self, provider: str, dialog: Dialog) -> None:
        if self._ctx[Credentials].key(provider):
            dialog.say(f"OpenRouter's key works until you delete it: {self._issuer}/settings/keys")
