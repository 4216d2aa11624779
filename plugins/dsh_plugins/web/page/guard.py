"""Who may talk to the server.

- The Host must be this server's, which stops a site that points its own name at loopback.
- An Origin must be this page's, and a WebSocket must have one.
- All but the page's own static files need the token. It is never a cookie, which a browser would
  hand to every other port of this machine. A plugin's module has an address that only it reveals.
"""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

OPEN = ("/static/", "/plugins/")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guarded(app: ASGIApp, port: int, token: str) -> ASGIApp:
    hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]

    def objection(scope: Scope) -> str | None:
        headers, is_socket = Headers(scope=scope), scope["type"] == "websocket"
        if (host := headers.get("host")) not in hosts:
            return f"This server answers only as {' or '.join(hosts)}."
        if (is_socket or "origin" in headers) and headers.get("origin") != f"http://{host}":
            return "This server answers only its own page."
        if not is_socket and (scope["path"] == "/" or scope["path"].startswith(OPEN)):
            return None
        # A page can set no header on a WebSocket but its list of subprotocols.
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        offered = scope["subprotocols"] if is_socket else [bearer]
        if not any(compare_digest(word.encode(), token.encode()) for word in offered):
            return "Open the link that `dsh-acp web` printed. It changes at each start."
        return None

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = app
        if reason := objection(scope):
            answer = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send_with_headers)

    return guard
