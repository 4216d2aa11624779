"""One fetch, through its redirects, within limits of size and time."""

from functools import partial

import anyio
import httpx2

from dsh_acp.kernel import Context
from dsh_acp.lib.addresses import checked_addresses, send_pinned
from dsh_acp.seams.http import Http
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.tools import Call, Intent, Result, ToolError, Tools
from dsh_plugins.internet.fetch import Settings

MAX_BYTES = 2 * 2**20
MAX_REDIRECTS = 10

_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml")
_HEADERS = {
    "user-agent": "dsh-acp",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "accept-encoding": "gzip",
    # Connections are pooled by address, so another name could use one without its own certificate.
    "connection": "close",
}
_TIMEOUT = {"timeout": httpx2.Timeout(None, connect=8).as_dict()}


class Fetcher:
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._settings = ctx, settings
        self._redirects = 0

    def intent(self, call: Call, address: str) -> Intent:
        url = _parse(address.strip())
        return Intent(f"Fetch {url}", partial(self._run, call, url), hosts=(url.raw_host.decode(),))

    async def _run(self, call: Call, url: httpx2.URL) -> Result:
        try:
            with anyio.fail_after(self._settings.seconds):
                page = await self._page(url)
                while isinstance(page, httpx2.URL) and page.host == url.host:
                    page = await self._page(page)
        except TimeoutError:
            raise ToolError(f"{url} was not read in {self._settings.seconds:g} s.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ToolError(f"Cannot fetch {url}: {error or type(error).__name__}") from None
        if isinstance(page, Result):
            return page
        redirected = Call(new_call_id(), call.name, {"url": str(page)}, call.id)
        return await self._ctx[Tools].perform(
            redirected, "fetch", self.intent(redirected, str(page))
        )

    async def _page(self, url: httpx2.URL) -> Result | httpx2.URL:
        """The text, or where it has moved."""
        response = await self._open(url)
        try:
            if response.has_redirect_location:
                self._redirects += 1
                if self._redirects > MAX_REDIRECTS:
                    raise ToolError(f"{url} redirects more than {MAX_REDIRECTS} times.")
                return _parse(str(url.join(response.headers["location"])))
            if not response.is_success:
                raise ToolError(f"{url} answered {response.status_code} {response.reason_phrase}.")
            return await _text(response, url)
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def _open(self, url: httpx2.URL) -> httpx2.Response:
        http = self._ctx[Http]
        proxied = bool(http.proxy_for(str(url)))
        addresses = await checked_addresses(self._ctx, url.raw_host.decode(), proxied=proxied)
        request = httpx2.Request("GET", url, headers=_HEADERS, extensions=_TIMEOUT)
        return await send_pinned(http, request, addresses)


def _parse(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address if "://" in address else f"https://{address}")
    except httpx2.InvalidURL as error:
        raise ToolError(f"That is not a web address: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise ToolError("Only http and https addresses without a user name can be fetched.")
    return url


async def _text(response: httpx2.Response, url: httpx2.URL) -> Result:
    kind = response.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    if not kind.startswith("text/") and not kind.endswith(_TEXT_ENDINGS):
        raise ToolError(f"{url} is {kind}, and only text can be fetched.")
    if "," in response.headers.get("content-encoding", ""):  # one piece could fill the memory
        raise ToolError(f"{url} is compressed more than once.")
    body = bytearray()
    async for data in response.aiter_bytes():
        body += data
        if len(body) > MAX_BYTES:
            break
    kept = bytes(body[:MAX_BYTES])

    def convert() -> str:
        if kind not in _HTML:
            return kept.decode(response.encoding or "utf-8", errors="replace")
        from dsh_plugins.internet.fetch.html import to_markdown  # slow to import

        return to_markdown(
            kept, response.charset_encoding, str(url), anyio.from_thread.check_cancelled
        )

    text = await anyio.to_thread.run_sync(convert, abandon_on_cancel=True)
    text = text.strip() or "(The page has no text.)"
    if len(body) > MAX_BYTES:
        return Result.incomplete(f"{text}\n\n(Cut after 2 MB.)")
    return Result.of(text)
