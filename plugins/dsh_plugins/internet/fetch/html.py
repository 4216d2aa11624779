"""A page's HTML as Markdown, without what only a browser needs."""

from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_UNREAD = ("title", "script", "style", "noscript", "template", "svg", "iframe")


def to_markdown(html: bytes, charset: str | None, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser", from_encoding=charset)
    title = soup.title.get_text(strip=True) if soup.title else ""
    for tag in soup.find_all(_UNREAD):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            target, tag[attribute] = str(tag.get(attribute, "")), ""
            if target and not target.startswith(("data:", "javascript:")):
                with suppress(ValueError):
                    tag[attribute] = urljoin(url, target)
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False)
    try:
        text = converter.convert_soup(soup)
    except RecursionError:
        text = soup.get_text("\n", strip=True)
    return f"{title}\n\n{text.strip()}"
