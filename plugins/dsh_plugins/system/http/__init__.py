"""One HTTP client for the process, so that every request can reuse a connection."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context
from dsh_acp.seams.http import Http

if TYPE_CHECKING:
    import httpx

provides = (Http,)


class SharedClient(Http):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._client: httpx.AsyncClient | None = None

    def client(self) -> httpx.AsyncClient:
        if self._client is None:
            # httpx imports its command line, and so click and rich, if it can. None forbids that.
            sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
            from dsh_plugins.system.http.client import make_client

            client = make_client()
            self._ctx.effect(client.aclose)
            self._client = client
        return self._client

    def proxy_for(self, url: str) -> str:
        self.client()  # it decides how httpx is imported
        from urllib.request import getproxies

        import httpx

        from dsh_plugins.system.http.client import proxy_for

        return proxy_for(httpx.URL(url), getproxies())


def apply(ctx: Context) -> None:
    ctx.provide(Http, SharedClient(ctx))
