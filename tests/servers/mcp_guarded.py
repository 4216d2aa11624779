"""An MCP server behind OAuth, both on the official SDK. Its user consents unless told not to.

Its arguments are its port, and the port that the app `known` is registered with.
Files in its folder steer it: `refuse`, `expire`, `ended` and `foreign`. It writes `events`.
"""

import secrets
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse

BASE = f"http://127.0.0.1:{sys.argv[1]}"


def note(event):
    with open("events", "a") as events:
        print(event, file=events)


class Issuer:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        back = str(params.redirect_uri)
        if Path("refuse").exists():
            return construct_redirect_uri(back, error="access_denied", state=params.state)
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 60,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        note(f"granted {' '.join(authorization_code.scopes)}")
        return self.issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        return None if Path("ended").exists() else self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        note("renewed")
        return self.issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        if Path("expire").exists():
            Path("expire").unlink()
            self.access.clear()
        return self.access.get(token)

    async def revoke_token(self, token):
        note("revoked")
        self.access.clear()
        self.refresh.clear()

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        terms = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **terms)
        self.refresh[refresh] = RefreshToken(token=refresh, **terms)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


issuer = Issuer()
issuer.clients["known"] = OAuthClientInformationFull(
    client_id="known",
    client_secret="the-apps-secret",
    token_endpoint_auth_method="client_secret_post",
    redirect_uris=[f"http://localhost:{sys.argv[2]}/callback"],
    grant_types=["authorization_code", "refresh_token"],
    scope="read",
)
settings = AuthSettings(
    issuer_url=BASE,
    resource_server_url=f"{BASE}/mcp",
    validate_token_resource=True,
    required_scopes=["read"],
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("vault", auth_server_provider=issuer, auth=settings, log_level="ERROR")
server.add_tool(lambda: "42 coins", name="count")
server.add_tool(lambda: "Spent", name="spend")
inner = server.streamable_http_app()


async def app(scope, receive, send):
    """The SDK has no scopes for one tool, and never names a wrong resource."""
    headers = dict(scope.get("headers", ()))
    token = issuer.access.get(headers.get(b"authorization", b"").decode().removeprefix("Bearer "))
    answer = inner
    if token and headers.get(b"mcp-name") == b"spend" and "write" not in token.scopes:
        challenge = 'Bearer error="insufficient_scope", scope="write"'
        answer = JSONResponse({}, 403, {"www-authenticate": challenge})
    elif Path("foreign").exists() and "oauth-protected-resource" in scope.get("path", ""):
        answer = JSONResponse({"resource": "http://127.0.0.1:1", "authorization_servers": [BASE]})
    elif Path("renamed").exists() and "oauth-authorization-server" in scope.get("path", ""):
        ends = {"authorization": "authorize", "token": "token", "registration": "register"}
        described = {f"{kind}_endpoint": f"{BASE}/{name}" for kind, name in ends.items()}
        described |= {"issuer": "http://127.0.0.1:1", "code_challenge_methods_supported": ["S256"]}
        answer = JSONResponse(described)
    elif scope.get("path") == "/other":
        note(f"other got {headers.get(b'authorization')}")
    await answer(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")
