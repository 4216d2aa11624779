"""Every relative link leads to a file, and every anchor to a heading."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page
    for pattern in (
        "*.md",
        "docs/*.md",
        "benchmarks/*.md",
        "editor-configs/**/*.md",
        "plugins/**/*.md",
    )
    for page in ROOT.glob(pattern)
)


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    spans = [span for block in blocks(page) for span in block.children or ()]
    addresses = [span.attrGet("href") or span.attrGet("src") for span in spans]
    return [address for address in addresses if address and "://" not in address]


def anchors(page):
    """As GitHub makes them from the headings."""
    parsed = blocks(page)
    titles = [parsed[i + 1].content for i, b in enumerate(parsed) if b.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(address, page):
    name, _, anchor = address.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_of_a_page_resolve(page):
    assert [address for address in links(page) if not resolves(address, page)] == []


@pytest.mark.parametrize("address", ["missing.md", "docs/config.md#missing", "#missing"])
def test_a_broken_link_is_noticed(address):
    assert not resolves(address, ROOT / "README.md")


def test_the_readme_links_to_every_page_of_the_manual():
    linked = {address.partition("#")[0] for address in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - linked == set()


def test_the_pages_that_the_source_names_exist():
    sources = [*ROOT.glob("dsh_acp/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    text = "".join(path.read_text() for path in [*sources, ROOT / "pyproject.toml"])
    named = re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)
    assert named
    assert [address for address in named if not resolves(address, ROOT / "README.md")] == []
