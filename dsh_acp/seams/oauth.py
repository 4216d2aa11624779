"""OAuth tokens for a provider or an MCP server: getting, keeping, renewing and revoking them.

The rules it keeps:
- Tokens are stored with the endpoints that issued them, and are sent back only to those.
- They change only under a lock that all processes share, so a rotating token is spent once.
- A renewal that has begun is stored, even if its caller is cancelled.
- They are dropped only when the server says that they are dead.
"""

from __future__ import annotations

import fcntl
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import anyio
import msgspec

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import conceal, redact
from dsh_acp.seams.browser import Visit
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials, tokens_of
from dsh_acp.seams.data import Data, Json
from dsh_acp.seams.http import Http, is_loopback

if TYPE_CHECKING:
    import httpx2

RENEW_EARLY_SECONDS = 60
REQUEST_SECONDS = 20

# The first is the standard's. The others are OpenAI's.
_DEAD = {
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
}


class SignedOut(Failure):
    """There are no tokens, or they have expired or been revoked. Only a new sign-in helps."""


class OAuthError(Failure):
    def __init__(self, message: str, code: str = "", *, transient: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.transient = transient
        """Whether the server was out of reach or busy, as opposed to refusing."""


class Client(Data, frozen=True):
    """Our registration at one authorisation server."""

    id: str
    token_endpoint: str
    revocation_endpoint: str = ""
    resource: str = ""
    secret: str = ""
    secret_in_header: bool = False


class Tokens(Data, frozen=True):
    client: Client
    access: str
    refresh: str = ""
    expires_at: float | None = None
    scope: str = ""
    id_token: str = ""


class OAuth:
    """The tokens kept under one name. Its plugin needs `Credentials`, `Home` and `Http`."""

    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx, self._name = ctx, name

    @staticmethod
    def page(endpoint: str, client: Client, visit: Visit, scope: str, **more: str) -> str:
        """The address at which the user consents."""
        from authlib.oauth2.rfc6749.parameters import prepare_grant_uri

        more |= {"code_challenge": visit.challenge, "code_challenge_method": "S256"}
        if client.resource:
            more["resource"] = client.resource
        return prepare_grant_uri(
            _secure(endpoint), client.id, "code", visit.redirect_uri, scope, visit.state, **more
        )

    async def exchange(self, client: Client, visit: Visit) -> Tokens:
        """Trade the visit's code for tokens. They are not stored yet, so they can be checked."""
        proof = {"code": visit.answer["code"], "code_verifier": visit.verifier}
        return await self._grant(client, "authorization_code", visit.redirect_uri, proof)

    async def store(self, tokens: Tokens) -> None:
        async with self._locked():
            self._write(tokens)

    def stored(self) -> Tokens | None:
        text = self._ctx[Credentials].key(tokens_of(self._name))
        try:
            return _concealed(msgspec.json.decode(text, type=Tokens)) if text else None
        except msgspec.DecodeError:
            raise SignedOut(f"The stored sign-in for {self._name} is damaged.") from None

    async def access_token(self, refused: str = "") -> str:
        """A token that is good now, and is not the one that a server has just `refused`."""

        def is_good(tokens: Tokens, for_seconds: float) -> bool:
            lasts = tokens.expires_at is None or tokens.expires_at > time.time() + for_seconds
            return lasts and tokens.access != refused

        tokens = self._signed_in()
        if is_good(tokens, RENEW_EARLY_SECONDS):
            return tokens.access
        async with self._locked():
            latest = self._signed_in()
            if latest != tokens or (not latest.refresh and is_good(latest, 0)):
                return latest.access  # another process has renewed it, or none can
            try:
                with anyio.CancelScope(shield=True):
                    latest = await self._renew(latest)
            except OAuthError as error:
                if not (error.transient and is_good(latest, 0)):
                    raise
            return latest.access

    async def sign_out(self) -> None:
        """Forget the tokens and revoke them. An `OAuthError` means that only the first was done."""
        async with self._locked():
            try:
                tokens = self.stored()
            except SignedOut:
                tokens = None
            self._forget()
        if tokens and tokens.client.revocation_endpoint:
            from authlib.oauth2.rfc7009.parameters import prepare_revoke_token_request

            kind = "refresh_token" if tokens.refresh else "access_token"
            form, _ = prepare_revoke_token_request(tokens.refresh or tokens.access, kind)
            await self._post_form(tokens.client, tokens.client.revocation_endpoint, form)

    async def fetch(self, url: str, body: Json | None = None) -> Json:
        """GET a JSON document of an authorisation server, or POST one to it."""
        method = "GET" if body is None else "POST"
        return await self._send(self._ctx[Http].client().build_request(method, url, json=body))

    def _signed_in(self) -> Tokens:
        tokens = self.stored()
        if tokens is None:
            raise SignedOut(
                f"You are not signed in to {self._name}, or the sign-in has expired or was revoked."
            )
        return tokens

    async def _renew(self, old: Tokens) -> Tokens:
        try:
            if not old.refresh:
                raise OAuthError("It cannot be renewed.", "invalid_grant")
            new = await self._grant(
                old.client, "refresh_token", None, {"refresh_token": old.refresh}
            )
        except OAuthError as error:
            if error.code not in _DEAD:
                raise
            self._forget()
            ended = f"The sign-in to {self._name} has expired or was revoked ({error.code})."
            raise SignedOut(ended) from None
        new = msgspec.structs.replace(
            new,
            refresh=new.refresh or old.refresh,
            scope=new.scope or old.scope,
            id_token=new.id_token or old.id_token,
        )
        self._write(new)
        return new

    async def _grant(
        self, client: Client, kind: str, redirect_uri: str | None, proof: dict[str, str]
    ) -> Tokens:
        from authlib.oauth2.rfc6749 import OAuth2Token
        from authlib.oauth2.rfc6749.parameters import prepare_token_request

        form = prepare_token_request(kind, "", redirect_uri, resource=client.resource, **proof)
        answer = OAuth2Token(await self._post_form(client, client.token_endpoint, form))
        fields = {
            "client": msgspec.to_builtins(client),
            "access": answer.get("access_token") or None,
            "refresh": answer.get("refresh_token") or "",
            "expires_at": answer.get("expires_at"),
            "scope": answer.get("scope") or "",
            "id_token": answer.get("id_token") or "",
        }
        try:
            return _concealed(msgspec.convert(fields, Tokens))
        except msgspec.ValidationError:
            raise OAuthError(f"The sign-in server of {self._name} sent no token.") from None

    async def _post_form(self, client: Client, url: str, form: str) -> Json:
        from authlib.oauth2.auth import ClientAuth

        with_secret = "client_secret_basic" if client.secret_in_header else "client_secret_post"
        auth = ClientAuth(client.id, client.secret, with_secret if client.secret else "none")
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        _, signed, body = auth.prepare("POST", url, dict(headers), form)
        if client.secret and client.secret_in_header:
            headers["Authorization"] = signed["Authorization"]
            body += f"&{urlencode({'client_id': client.id})}"  # servers on MCP's SDK want both
        http = self._ctx[Http].client()
        return await self._send(http.build_request("POST", url, headers=headers, content=body))

    async def _send(self, request: httpx2.Request) -> Json:
        import httpx2

        server = f"The sign-in server at {request.url.host}"
        _secure(str(request.url))
        request.headers["accept"] = "application/json"
        try:
            with anyio.fail_after(REQUEST_SECONDS):
                got = await self._ctx[Http].client().send(request)
        except (httpx2.HTTPError, TimeoutError) as error:
            reason = str(error).rstrip(".") or type(error).__name__
            raise OAuthError(f"{server} cannot be reached: {reason}.", transient=True) from None
        answer: Json = {}
        with suppress(msgspec.DecodeError):
            answer = msgspec.json.decode(got.content, type=Json)
        if got.is_success and not answer.get("error"):
            return answer
        code, words = _problem(answer)
        transient = got.status_code == 429 or got.is_server_error
        said = redact(f"{server} answered {got.status_code}: {words[:300].rstrip('.')}.")
        raise OAuthError(said, "" if transient else code, transient=transient)

    def _write(self, tokens: Tokens) -> None:
        self._ctx[Credentials].store(tokens_of(self._name), msgspec.json.encode(tokens).decode())

    def _forget(self) -> None:
        self._ctx[Credentials].forget(tokens_of(self._name))

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        folder = self._ctx[Home].config / "locks"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (folder / hashlib.sha256(self._name.encode()).hexdigest()[:16]).open("w")
        except OSError as error:
            raise Failure(f"Cannot write in {folder}: {error.strerror}.") from None
        with lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:  # polling, unlike a thread, can be cancelled
                    await anyio.sleep(0.05)
            yield


def _secure(url: str) -> str:
    if not (url.startswith("https://") or (url.startswith("http://") and is_loopback(url))):
        raise Failure(f"A sign-in server needs an https:// address, and {url} is not one.")
    return url


def _concealed(tokens: Tokens) -> Tokens:
    for secret in (tokens.access, tokens.refresh, tokens.id_token, tokens.client.secret):
        conceal("OAUTH_TOKEN", secret)
    return tokens


def _problem(answer: Json) -> tuple[str, str]:
    """An error's code and words, in the standard's form or nested as in an API's."""
    match answer.get("error"):
        case str(code):
            return code, str(answer.get("error_description") or code)
        case dict(inner):
            return str(inner.get("code")), str(inner.get("message") or inner.get("code"))
    return "", "no reason given"
