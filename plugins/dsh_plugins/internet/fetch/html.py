"""A page's HTML as Markdown, without what only a browser needs."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_UNREAD = ("title", "script", "style", "noscript", "template", "svg", "iframe")


class _Converter(MarkdownConverter):
    def __init__(self, check_stop: Callable[[], None]) -> None:
        super().__init__(heading_style="ATX", escape_underscores=False)
        self._check_stop = check_stop
        self._items: Counter[int] = Counter()

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> Any:
        self._check_stop()
        return super().process_tag(node, parent_tags)  # type: ignore[misc]

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> Any:
        """The library counts all earlier items for each one, so it gets a list of one item."""
        if el.parent and el.parent.name == "ol":
            start = str(el.parent.get("start", ""))
            first = int(start) if start.isdecimal() and len(start) < 10 else 1
            alone = Tag(name="ol", attrs={"start": str(first + self._items[id(el.parent)])})
            self._items[id(el.parent)] += 1
            el = Tag(name="li")
            alone.append(el)
        return super().convert_li(el, text, parent_tags)  # type: ignore[misc]


def to_markdown(html: bytes, charset: str | None, url: str, check_stop: Callable[[], None]) -> str:
    """`check_stop` is called for each tag, and raises to end the work."""

    class Soup(BeautifulSoup):
        def pushTag(self, tag: Tag) -> None:
            check_stop()
            super().pushTag(tag)

    soup = Soup(html, "html.parser", from_encoding=charset)
    title = soup.title.get_text(strip=True) if soup.title else ""
    for tag in soup.find_all(_UNREAD):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            target, tag[attribute] = str(tag.get(attribute, "")), ""
            if target and not target.startswith(("data:", "javascript:")):
                with suppress(ValueError):
                    tag[attribute] = urljoin(url, target)
    try:
        text = _Converter(check_stop).convert_soup(soup)
    except RecursionError:
        text = soup.get_text("\n", strip=True)
    return f"{title}\n\n{text.strip()}"
