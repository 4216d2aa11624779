"""Markdown as a tree, of which the page builds DOM nodes.

A node is a text, or a list of a tag, its attributes and its children. HTML stays text, only `http`
and `https` make links, and an image is only a link.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from pygments import token as kinds
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

Element = list[Any]

MAX_CHARACTERS = 100_000
MAX_NESTING = 30
COLOURS = {
    kinds.Comment: "comment",
    kinds.Keyword: "keyword",
    kinds.Name.Tag: "keyword",
    kinds.String: "string",
    kinds.Number: "constant",
    kinds.Name.Builtin: "constant",
    kinds.Name.Function: "definition",
    kinds.Name.Class: "definition",
    kinds.Generic.Inserted: "inserted",
    kinds.Generic.Deleted: "deleted",
    kinds.Generic.Heading: "comment",
    kinds.Generic.Subheading: "comment",
}
# By CommonMark these are emphasis: `src/*.py and tests/*.py`, `a/**/b`, `__init__.py`.
PART_OF_A_PATH = re.compile(
    r"(?<=/)\*\*(?=/)|\*\*/\*|(?<=/)\*(?!\*)|\*(?=\.\w)|__[a-z]{1,30}__(?=\.\w)"
)


class TooDeep(Exception):
    pass


def tree(text: str) -> list[Element]:
    """A text past the limits of length or nesting is shown whole, as it was written."""
    as_written = [["pre", {}, text]]
    if len(text) > MAX_CHARACTERS:
        return as_written
    try:
        return _nodes(PARSER.parse(text))
    except TooDeep:
        return as_written


def _nodes(tokens: Sequence[Token]) -> list[Any]:
    opened: list[Element] = [[]]
    for token in tokens:
        if token.hidden:  # a paragraph in a tight list
            continue
        if token.nesting > 0:
            element = _element(token)
            opened[-1].append(element)
            opened.append(element)
        elif token.nesting < 0:
            opened.pop()
        else:
            opened[-1].extend(_leaves(token))
        if len(opened) > MAX_NESTING:
            raise TooDeep
    return opened[0]


def _element(token: Token) -> Element:
    match token.type:
        case "link_open":
            return _link(str(token.attrs["href"]))
        case "heading_open":  # the first two levels are the page's own
            return [f"h{min(int(token.tag[1]) + 2, 6)}", {}]
        case "ordered_list_open":
            return ["ol", {"start": token.attrs.get("start")}]
        case "th_open" | "td_open":
            return [token.tag, {"class": str(token.attrs.get("style", "")).partition(":")[2]}]
        case "list_item_open" if "checked" in token.meta:
            box = {"type": "checkbox", "disabled": True, "checked": token.meta["checked"]}
            return ["li", {"class": "task"}, ["input", box]]
    return [token.tag, {}]


def _leaves(token: Token) -> list[Any]:
    match token.type:
        case "inline":
            return _nodes(token.children or ())
        case "fence" | "code_block":
            language = token.info.strip().partition(" ")[0]
            return [["pre", {}, *_coloured(token.content.removesuffix("\n"), language)]]
        case "code_inline":
            return [["code", {}, token.content]]
        case "image":
            source = str(token.attrs["src"])
            return [[*_link(source), token.content or source]]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "hr":
            return [["hr", {}]]
    return [token.content] if token.content else []


def _link(target: str) -> Element:
    if re.match(r"https?://", target, re.IGNORECASE):
        return ["a", {"href": target, "title": target, "target": "_blank", "rel": "noreferrer"}]
    # The server gives out no files, so a path leads nowhere.
    return ["span", {"class": "path", "title": PARSER.normalizeLinkText(target)}]


def _coloured(code: str, language: str) -> Iterator[Element | str]:
    try:
        lexer = get_lexer_by_name(language or "text", stripnl=False)
    except ClassNotFound:
        yield code
        return
    for colour, pieces in groupby(lexer.get_tokens(code), lambda piece: _colour(piece[0])):
        text = "".join(text for _, text in pieces)
        yield ["span", {"class": colour}, text] if colour else text


def _colour(kind: Any) -> str:
    return next((colour for family, colour in COLOURS.items() if kind in family), "")


def _keep_paths(state: StateInline, silent: bool) -> bool:
    found = PART_OF_A_PATH.match(state.src, state.pos, state.posMax)
    if found:
        if not silent:
            state.pending += found[0]
        state.pos = found.end()
    return bool(found)


def _parser() -> MarkdownIt:
    # The library drops what lies deeper than its own limit, so ours is reached first.
    options = {"html": False, "linkify": True, "tasklists": True, "maxNesting": 2 * MAX_NESTING}
    parser = MarkdownIt("gfm-like", options).disable("entity")
    parser.inline.ruler.before("emphasis", "paths", _keep_paths)
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # `setup.py` is no host
    return parser


PARSER = _parser()
