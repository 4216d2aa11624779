"""Signing in to an HTTP server: discovery, registration, and the user's consent.

The SDK's own OAuth client is not used, since it opens a browser in the middle of any request, and
renews tokens with no lock between processes.
"""

from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urljoin

import anyio
import httpx2
from mcp.client.auth import OAuthFlowError, utils
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from msgspec import structs
from pydantic import BaseModel, ValidationError

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.browser import Visit, authorize
from dsh_acp.seams.http import Http, is_loopback
from dsh_acp.seams.markdown import code
from dsh_acp.seams.oauth import REQUEST_SECONDS, Client, OAuth, OAuthError, SignedOut
from dsh_acp.seams.providers import Dialog
from dsh_plugins.servers.mcp.config import Server

M = TypeVar("M", bound=BaseModel)

_GRANTS = ["authorization_code", "refresh_token"]
_AUTH_METHODS = ("none", "client_secret_post", "client_secret_basic")


class Authorization:
    def __init__(
        self, ctx: Context, oauth: OAuth, name: str, server: Server, accepted_issuer: str
    ) -> None:
        self._name, self._accepted_issuer = name, accepted_issuer
        self._ctx, self._oauth, self._server = ctx, oauth, server

    async def obtain(self, dialog: Dialog, demanded_scope: str) -> None:
        if not (self._server.url.startswith("https://") or is_loopback(self._server.url)):
            raise Failure("A token is sent only over https://, so change the server's `url`.")
        answer = await self._ask_without_token()
        described = await self._protected_resource(answer)
        issuer = await self._issuer(described)
        resource = resource_url_from_server_url(self._server.url)
        if described:
            resource = str(described.resource)
        scope = self._server.oauth.scopes or utils.get_client_metadata_scopes(
            utils.extract_scope_from_www_auth(answer), described, issuer, _GRANTS
        )
        with suppress(SignedOut):
            if earlier := self._oauth.stored():
                scope = utils.union_scopes(earlier.scope, scope)
        wanted = utils.union_scopes(scope, demanded_scope) or ""
        client: Client

        async def page(visit: Visit) -> str:
            nonlocal client
            client = await self._client(issuer, resource, visit, wanted)
            return OAuth.page(self._checked(issuer.authorization_endpoint), client, visit, wanted)

        visit = await authorize(dialog, page, "/callback", self._server.oauth.callback_port)
        try:
            utils.validate_authorization_response_iss(visit.answer.get("iss"), issuer)
        except OAuthFlowError as error:
            raise Failure(f"{error}. Nothing was stored.") from None
        tokens = await self._oauth.exchange(client, visit)
        await self._oauth.store(structs.replace(tokens, scope=tokens.scope or wanted))

    async def _ask_without_token(self) -> Any:
        """The server's refusal, whose header says where to sign in."""
        http = self._ctx[Http].client()
        headers = {**self._server.headers, "accept": "application/json, text/event-stream"}
        is_sse = self._server.type.lower() == "sse"
        ping = None if is_sse else {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        try:
            with anyio.fail_after(REQUEST_SECONDS):
                async with http.stream(
                    "GET" if is_sse else "POST", self._server.url, json=ping, headers=headers
                ) as answer:
                    return answer
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            raise Failure(f"The server cannot be reached ({Failure.of(error)}).") from None

    async def _protected_resource(self, answer: Any) -> ProtectedResourceMetadata | None:
        named = utils.extract_resource_metadata_from_www_auth(answer)
        urls = utils.build_protected_resource_metadata_discovery_urls(named, self._server.url)
        described = await self._first(urls, ProtectedResourceMetadata)
        if described and not check_resource_allowed(self._server.url, str(described.resource)):
            other = code(str(described.resource))
            raise Failure(f"The server asks for a token for {other}, which is another server.")
        return described

    async def _issuer(self, described: ProtectedResourceMetadata | None) -> OAuthMetadata:
        named = str(described.authorization_servers[0]) if described else None
        urls = utils.build_oauth_authorization_server_metadata_discovery_urls(
            named, self._server.url
        )
        issuer = await self._first(urls, OAuthMetadata)
        expected = named or urljoin(self._server.url, "/")
        if issuer is None and not described:
            return self._at_default_addresses(expected)
        if issuer is None:
            raise Failure("The server describes no sign-in. Put a token in its `headers`.")
        claimed = str(issuer.issuer)
        # Before there was resource metadata, a server's own sign-in could be at any of its paths.
        is_its_own = not described and urljoin(claimed, "/") == expected
        accepted = filter(None, (expected, self._accepted_issuer))
        if not (is_its_own or any(utils.issuers_match(claimed, each) for each in accepted)):
            raise Failure(
                f"The sign-in server {code(expected)} claims to be another: {code(claimed)}. If "
                f"you trust that one, type {code(f'/mcp login {self._name} {claimed}')}, or make "
                "it the server's `oauth.issuer`."
            )
        if "S256" not in (issuer.code_challenge_methods_supported or ()):
            raise Failure("The sign-in server does not offer PKCE, which MCP requires.")
        return issuer

    def _at_default_addresses(self, origin: str) -> OAuthMetadata:
        """Where version 2025-03-26 has a sign-in that describes itself nowhere."""
        names = {"authorization": "authorize", "token": "token", "registration": "register"}
        endpoints = {f"{kind}_endpoint": origin + name for kind, name in names.items()}
        return OAuthMetadata.model_validate({"issuer": origin, **endpoints})

    async def _first(self, urls: list[str], kind: type[M]) -> M | None:
        for url in urls:
            try:
                return kind.model_validate(await self._oauth.fetch(self._checked(url)))
            except ValidationError:
                continue
            except OAuthError as error:
                if error.transient:
                    raise
        return None

    async def _client(
        self, issuer: OAuthMetadata, resource: str, visit: Visit, scope: str
    ) -> Client:
        own = self._server.oauth
        offered = issuer.token_endpoint_auth_methods_supported or _AUTH_METHODS
        usable = _AUTH_METHODS[1:] if own.client_secret else _AUTH_METHODS
        method = next((method for method in usable if method in offered), usable[0])
        id, secret = own.client_id, own.client_secret
        if not id:
            registration = await self._register(issuer, visit, scope, method)
            id, secret = str(registration["client_id"]), registration.get("client_secret") or ""
            method = registration.get("token_endpoint_auth_method") or method
        revocation = self._checked(issuer.revocation_endpoint or "")
        token_endpoint = self._checked(issuer.token_endpoint)
        in_header = method == "client_secret_basic"
        return Client(id, token_endpoint, revocation, resource, secret, in_header)

    async def _register(
        self, issuer: OAuthMetadata, visit: Visit, scope: str, method: str
    ) -> dict[str, Any]:
        advice = (
            "Register an app with its maker, and give the server its `oauth.client_id`. "
            "Or put a token in its `headers`."
        )
        if not issuer.registration_endpoint:
            raise Failure(f"The sign-in server takes no registrations. {advice}")
        request = {
            "client_name": "dsh-acp",
            "application_type": "native",
            "redirect_uris": [visit.redirect_uri],
            "grant_types": _GRANTS,
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        }
        if scope:
            request["scope"] = scope
        try:
            answer = await self._oauth.fetch(self._checked(issuer.registration_endpoint), request)
        except OAuthError as error:
            raise Failure(str(error) if error.transient else f"{error} {advice}") from None
        if not answer.get("client_id"):
            raise Failure(f"The sign-in server gave no client id. {advice}")
        return answer

    def _checked(self, address: object) -> str:
        """A server elsewhere must not aim our requests at a program on this machine."""
        url = str(address)
        if is_loopback(url) and not is_loopback(self._server.url):
            raise Failure(f"The server's sign-in leads to this machine: {code(url)}.")
        return url
