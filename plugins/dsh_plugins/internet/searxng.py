"""Search through a SearXNG server. It takes over from earlier providers once it has a `url`."""

from urllib.parse import urlsplit

from dsh_acp.kernel import Context, Failure, Table
from dsh_acp.seams.http import Http
from dsh_acp.seams.web_search import Hit, WebSearch

needs = (Http,)
provides = (WebSearch,)


class Settings(Table, frozen=True):
    url: str = ""


class Searxng(WebSearch):
    def __init__(self, http: Http, url: str) -> None:
        self._http, self._url = http, url.strip().rstrip("/").removesuffix("/search") + "/search"

    def host(self) -> str | None:
        return urlsplit(self._url).hostname

    async def search(self, query: str) -> list[Hit]:
        response = await self._http.client().get(self._url, params={"q": query, "format": "json"})
        if response.status_code == 403:
            raise Failure("SearXNG refused. Add `json` to `search.formats` in its settings.yml.")
        try:
            results = response.json()["results"]
            return [Hit(r["url"], r.get("title") or "", r.get("content") or "") for r in results]
        except (ValueError, KeyError, TypeError):
            raise Failure(f"SearXNG gave no results (status {response.status_code}).") from None


def apply(ctx: Context, settings: Settings) -> None:
    if settings.url:
        searxng = Searxng(ctx[Http], settings.url)
        if not searxng.host():
            raise Failure("its `url` must begin with http:// or https://.")
        ctx.provide(WebSearch, searxng)
