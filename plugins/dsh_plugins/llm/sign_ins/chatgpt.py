"""A ChatGPT plan, by OpenAI's flow for open-source clients.

The first sign-in registers this installation as a client of its own. docs/models.md has the source.
"""

import secrets
import uuid

import msgspec
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.storage import save
from dsh_acp.seams.browser import Visit, authorize
from dsh_acp.seams.config import Home
from dsh_acp.seams.llm import AuthRequired, ModelError
from dsh_acp.seams.oauth import Client, OAuth, OAuthError, SignedOut, Tokens
from dsh_acp.seams.providers import Dialog, Endpoint, SignIn

APP_NAME = "dsh-acp"
REGISTER = "dynamic_agent_client"
"""The id that asks for a registration. It is never stored, and never sent for tokens."""
RESOURCE = "https://api.openai.com/v1"
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPE = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
USAGE_PAGE = "https://chatgpt.com/settings/usage"
CLOCK_LEEWAY_SECONDS = 120


class Registration(Struct):
    """This app's registration with an account. It is no secret, and outlasts a logout.

    That way an account lists the app only once.
    """

    host_id: str
    client_id: str = ""
    subject: str = ""
    email: str = ""
    plan_declined: bool = False


class ChatGpt(SignIn):
    def __init__(self, ctx: Context, issuer: str) -> None:
        self._ctx, self._issuer = ctx, issuer
        self._file = ctx[Home].data / "chatgpt.json"

    async def log_in(self, provider: str, dialog: Dialog) -> None:
        oauth, known, nonce = OAuth(self._ctx, provider), self._load(), secrets.token_urlsafe(24)
        if known.client_id:
            account = known.email or "the same account as before"
            if dialog.choose("Account", [account, "another account"]) != account:
                known = Registration(known.host_id)
        visit = await authorize(dialog, lambda visit: self._page(visit, known, nonce))
        issued = visit.answer.get("client_id", known.client_id)
        if issued in ("", REGISTER) or known.client_id not in ("", issued):
            raise Failure("OpenAI did not confirm this app's registration. Sign in again.")
        known.client_id = issued
        self._save(known)
        tokens = await oauth.exchange(self._client(issued), visit)
        subject, email = await self._identify(oauth, tokens, nonce)
        if known.subject not in ("", subject):
            raise Failure("That is not the account chosen. Sign in again, with `another account`.")
        declined = PLAN_SCOPE not in tokens.scope.split()
        self._save(structs.replace(known, subject=subject, email=email, plan_declined=declined))
        if declined:
            raise Failure(
                "You did not let dsh-acp use your ChatGPT plan. Sign in again to allow it."
            )
        await oauth.store(tokens)
        dialog.say(f"You're using your ChatGPT plan ({email}). Manage usage: {USAGE_PAGE}")

    async def key(self, endpoint: Endpoint) -> str:
        return await self._token(endpoint.provider)

    async def refresh(self, endpoint: Endpoint, refusal: ModelError) -> bool:
        if refusal.status != 401:  # a 403 is policy, which another token would not change
            return False
        await self._token(endpoint.provider, refused=endpoint.key)
        return True

    async def log_out(self, provider: str, dialog: Dialog) -> None:
        try:
            await OAuth(self._ctx, provider).sign_out()
        except OAuthError as error:
            dialog.say(f"{error} To be sure, disconnect {APP_NAME} in ChatGPT's settings.")

    async def _token(self, provider: str, refused: str = "") -> str:
        log_in = f"Run `dsh-acp login {provider}`."
        try:
            return await OAuth(self._ctx, provider).access_token(refused)
        except SignedOut as ended:
            raise AuthRequired(f"{ended} {log_in}") from None
        except OAuthError as error:
            if error.transient:
                raise ModelError(str(error), "transient") from None
            raise ModelError(f"{error} {log_in}") from None

    async def _page(self, visit: Visit, known: Registration, nonce: str) -> str:
        more = {"nonce": nonce, "ext_agent_host_id": known.host_id}
        if not known.client_id:
            more["agent_name_hint"] = APP_NAME
        if known.email:
            more["login_hint"] = known.email
        if known.plan_declined:
            more["prompt"] = "consent"
        client = self._client(known.client_id or REGISTER)
        return OAuth.page(f"{self._issuer}/api/accounts/authorize", client, visit, SCOPE, **more)

    def _client(self, id: str) -> Client:
        root = f"{self._issuer}/api/accounts/oauth"
        return Client(id, f"{root}/token", f"{root}/revoke", RESOURCE)

    async def _identify(self, oauth: OAuth, tokens: Tokens, nonce: str) -> tuple[str, str]:
        """The subject and email of an ID token that the issuer signed for this very attempt."""
        from joserfc import jwk, jwt
        from joserfc.errors import JoseError

        published = await oauth.fetch(f"{self._issuer}/.well-known/jwks.json")
        expected = jwt.JWTClaimsRegistry(
            leeway=CLOCK_LEEWAY_SECONDS,
            iss={"essential": True, "value": self._issuer},
            aud={"essential": True, "value": tokens.client.id},
            nonce={"essential": True, "value": nonce},
            exp={"essential": True},
            sub={"essential": True},
        )
        try:
            keys = jwk.KeySet.import_key_set({"keys": published["keys"]})
            claims = jwt.decode(tokens.id_token, keys, ["RS256"]).claims
            expected.validate(claims)
        except (JoseError, ValueError, KeyError, TypeError) as error:
            raise Failure(
                f"OpenAI's ID token is not valid ({error}). Check this computer's clock, and sign "
                "in again. Nothing was stored."
            ) from None
        return str(claims["sub"]), str(claims.get("email", ""))

    def _load(self) -> Registration:
        try:
            return msgspec.json.decode(self._file.read_text("utf-8-sig"), type=Registration)
        except FileNotFoundError:
            first = Registration(uuid.uuid4().urn)
            self._save(first)
            return first
        except (OSError, ValueError) as error:
            raise Failure(f"Cannot read {self._file}: {error}. Delete it, and sign in.") from None

    def _save(self, registration: Registration) -> None:
        save(self._file, msgspec.json.encode(registration))
