"""How the client finds its way out: proxies and certificates. Loaded at the first request."""

import ipaddress
import os
import re
import ssl
import sys
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx2

from dsh_acp.kernel import Failure
from dsh_acp.seams.http import is_loopback


class Routes(httpx2.AsyncBaseTransport):
    """Sets up each way out when it is first taken.

    httpx2 sets them all up at once. That loads certificates for a plain local server, and lets one
    proxy variable that it cannot parse stop every request.
    """

    def __init__(self) -> None:
        self._proxies = getproxies()
        _import_httpcore(self._proxies)
        self._routes: dict[tuple[str, bool], httpx2.AsyncHTTPTransport] = {}
        self.client = httpx2.AsyncClient(
            transport=self,
            trust_env=False,
            timeout=httpx2.Timeout(300, connect=20),
            headers={"user-agent": "dsh-acp"},
        )

    def proxy_for(self, url: str) -> str:
        return proxy_for(httpx2.URL(url), self._proxies)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        route = proxy_for(request.url, self._proxies), request.url.scheme == "https"
        if route not in self._routes:
            self._routes[route] = _transport(*route)
        return await self._routes[route].handle_async_request(request)

    async def close_all(self) -> None:
        """Close the routes.

        This is not `aclose`, which any client that shares them calls as it ends.
        """
        for transport in self._routes.values():
            await transport.aclose()


def proxy_for(url: httpx2.URL, proxies: dict[str, str]) -> str:
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(str(url)) or proxy_bypass(url.netloc.decode()):
        return ""
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip(), False):
                return ""
    # GNOME and VPN tools write `socks://`.
    return re.sub("^socks://", "socks5://", proxy if "://" in proxy else f"http://{proxy}")


def _import_httpcore(proxies: dict[str, str]) -> None:
    """Import httpcore without HTTP/2 and SOCKS, which it loads if it can, and which add 16 ms.

    Whoever asks for HTTP/2 later still gets it, as httpcore imports that again when it is used.
    """
    uses_socks = any(proxy.startswith("socks") for proxy in proxies.values())
    hidden = {"h2"} if uses_socks else {"h2", "socksio"}
    hidden -= sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import httpcore2  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]


def _transport(proxy: str, tls: bool) -> httpx2.AsyncHTTPTransport:
    try:
        trust = _trust() if proxy.startswith("https:") else None
        via = httpx2.Proxy(proxy, ssl_context=trust) if proxy else None
    except (ValueError, httpx2.InvalidURL):
        raise Failure(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http://, https:// or "
            "socks5:// address."
        ) from None
    return httpx2.AsyncHTTPTransport(
        verify=_trust() if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        proxy=via,
        # A step's tools often take longer than the default five seconds.
        limits=httpx2.Limits(max_keepalive_connections=20, keepalive_expiry=50),
    )


def _trust() -> ssl.SSLContext:
    """The system's certificates, and those in SSL_CERT_FILE."""
    import truststore  # a local server needs none

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(file)
        except OSError as error:
            raise Failure(f"Cannot read SSL_CERT_FILE ({file}): {error.strerror}.") from None
    return context
