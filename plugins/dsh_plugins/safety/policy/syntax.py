"""What a shell line would run. Only a plain pipeline of literal words counts as understood."""

import shlex
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

Words = tuple[str, ...]

_PARSER = Parser(Language(tree_sitter_bash.language()))
# Characters that bash would expand, or at which its words and the parser's may differ.
_UNQUOTED = frozenset("*?[]{}$`\\!#()")
_QUOTED = frozenset("$`\\")


def pipeline(line: str) -> list[Words] | None:
    """The words of each segment, or None if the line is anything more than that."""
    line = line.strip(" \n")
    if not line.isprintable():
        return None
    root = _PARSER.parse(line.encode()).root_node
    if root.has_error or len(root.children) != 1:
        return None
    top = root.children[0]
    segments = [n for n in top.children if n.type != "|"] if top.type == "pipeline" else [top]
    if not all(n.type == "command" and all(map(_is_literal, n.children)) for n in segments):
        return None
    if _text(top) != line or any(_has_gaps(node) for node in (top, *segments)):
        return None
    return [tuple(shlex.split(_text(node))) for node in segments]


def every_command(line: str) -> Iterator[Words]:
    """Each command anywhere in the line, as nearly as it can be read without running it."""
    nodes = [_PARSER.parse(line.encode(errors="replace")).root_node]
    while nodes:
        node = nodes.pop()
        nodes += node.children
        if node.type == "command":
            parts = (n for n in node.children if n.type != "variable_assignment")
            yield tuple(_unquoted(n) for n in parts if not n.type.endswith("redirect"))


def _is_literal(node: Node) -> bool:
    match node.type:
        case "word" | "number":
            text = _text(node)
            return not (_UNQUOTED & set(text) or text[0] == "~" or "=~" in text or ":~" in text)
        case "raw_string":
            return True
        case "string":
            return not _QUOTED & set(_text(node))
        case "command_name" | "concatenation":
            return all(map(_is_literal, node.children))
    return False


def _has_gaps(node: Node) -> bool:
    """Whether the parser passed over something that bash would not, such as an escaped space."""
    inside = "".join(map(_text, node.children))
    return inside.replace(" ", "") != _text(node).replace(" ", "")


def _unquoted(node: Node) -> str:
    # Cutting long words short keeps the work linear when substitutions are nested deeply.
    if node.end_byte - node.start_byte > 4096:
        return ""
    try:
        return " ".join(shlex.split(_text(node)))
    except ValueError:
        return _text(node)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
