"""Search through DeepSeek: a Messages request with its server's search tool. Each costs a reply."""

import os
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from dsh_acp.kernel import Context, Failure, Table
from dsh_acp.seams.credentials import Credentials, Providers
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Usage
from dsh_acp.seams.http import Http
from dsh_acp.seams.session import Session
from dsh_acp.seams.web_search import Hit, WebSearch

needs = (Credentials, Http, Providers, Session)
provides = (WebSearch,)

HOST = "api.deepseek.com"


class Settings(Table, frozen=True):
    model: str = "deepseek-flash"


class DeepSeekSearch(WebSearch):
    def __init__(self, ctx: Context, model: str) -> None:
        self._ctx, self._model = ctx, model

    def host(self) -> str | None:
        with suppress(Failure, ValueError):  # the model's own request reports these
            if self._ctx[Credentials].key("deepseek"):
                return urlsplit(self._base_url).hostname
        return None

    async def search(self, query: str) -> list[Hit]:
        url = f"{self._base_url.rstrip('/').removesuffix('/v1')}/v1/messages"
        key = self._ctx[Credentials].key("deepseek")
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        body = {
            "model": self._model,
            "max_tokens": 4096,
            "messages": [{"role": "user", "content": f"Search the web for: {query}"}],
            "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 5}],
        }
        response = await self._ctx[Http].client().post(url, headers=headers, json=body)
        if not response.is_success:
            raise Failure(f"DeepSeek answered {response.status_code}: {response.text[:300]}")
        reply = response.json()
        if usage := reply.get("usage"):
            cached = usage.get("cache_read_input_tokens") or 0
            tokens = usage.get("input_tokens", 0) + cached, usage.get("output_tokens", 0), cached
            self._ctx[Session].append(Usage(*tokens, aside=True))
        return _hits(reply.get("content") or [])

    @cached_property
    def _base_url(self) -> str:
        if chosen := os.environ.get("DEEPSEEK_SEARCH_BASE_URL", "").strip():
            return chosen
        # A key that is meant for a gateway must not be sent to DeepSeek.
        known = {provider.name: provider.base_url for provider in self._ctx[Providers].known()}
        usual = urlsplit(known.get("deepseek", "")).hostname == HOST
        return f"https://{HOST}/anthropic" if usual else ""


def _hits(blocks: list[Json]) -> list[Hit]:
    """The sources. The model's prose is dropped, but what it cites from them is their snippet."""
    found = [block["content"] for block in blocks if block.get("type") == "web_search_tool_result"]
    lists = [results for results in found if isinstance(results, list)]
    if not lists:
        raise Failure(f"DeepSeek did not search. {found[0] if found else ''}".strip())
    cited = {c.get("url"): c.get("cited_text") for b in blocks for c in b.get("citations") or ()}
    titles = {result["url"]: result.get("title") for results in lists for result in results}
    hits = (Hit(url, title or "", cited.get(url) or "") for url, title in titles.items())
    return sorted(hits, key=lambda hit: not hit.snippet)


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(WebSearch, DeepSeekSearch(ctx, settings.model))
