"""A shell line's syntax tree, and the places where tree-sitter reads it otherwise than bash."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from dsh_acp.lib.shell import Pipeline

_PARSER = Parser(Language(tree_sitter_bash.language()))
_MAX_FIXES = 5
_CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
_PLAIN = ("command", "declaration_command", "unset_command", "variable_assignment", "test_command")
_OPERATORS = ("&&", "||", "|", "|&", "&", "!")


class Element(Struct):
    """A command or a block, with its redirections and the operator that follows it."""

    node: Node
    redirects: list[Node]
    is_negated: bool
    operator: str = ";"


def tree_of(line: str) -> tuple[Node, bytes]:
    """The tree, and the text that its positions count in."""
    source = line.encode(errors="replace")
    root = _PARSER.parse(source).root_node
    for _ in range(_MAX_FIXES):
        fixed = _fixed(root, source)
        if fixed == source:
            break
        source, root = fixed, _PARSER.parse(fixed).root_node
    return root, source


def _fixed(root: Node, source: bytes) -> bytes:
    """The same line to bash, spelled so as to get round two faults of tree-sitter-bash 0.25.

    After a long pipe it can take the next line for more arguments, and it loses a lone `-` before
    a here-document.
    """
    insertions, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        waiting += node.children
        children = [child for child in node.children if child.type != "comment"]
        for left, right in pairwise(children):
            gap = source[left.end_byte : right.start_byte].replace(b"\\\n", b"")
            if node.type in ("command", "file_redirect") and b"\n" in gap and left.is_named:
                insertions.append((left.end_byte, b";"))
            elif right.type == "heredoc_redirect" and gap == b" - ":
                insertions.append((right.start_byte - 1, b"''"))
    fixed = bytearray(source)
    for position, text in sorted(insertions, reverse=True):
        fixed[position:position] = text
    return bytes(fixed)


def elements_of(nodes: Sequence[Node]) -> list[Element]:
    """The statements in the order of the text, since the parser groups them as bash does not."""
    elements: list[Element] = []
    waiting, is_negated = list(reversed(nodes)), False
    while waiting:
        node = waiting.pop()
        if node.type in _CHAINS:
            waiting += reversed(node.children)
        elif node.type == "!":
            is_negated = True
        elif node.type in _OPERATORS and elements:
            elements[-1].operator = node.type
        elif node.type.endswith("_redirect"):
            parent = node.parent
            is_bare = parent and parent.type != "heredoc_redirect" and parent.children[0] == node
            if is_bare or not elements or elements[-1].operator != ";":
                elements.append(Element(node, [], is_negated))
            elements[-1].redirects.append(node)
            if node.type == "heredoc_redirect":
                waiting += reversed(list(_after_the_marker(node)))
        elif node.is_named and node.type != "comment":
            elements.append(Element(node, [], is_negated))
            is_negated = False
    return elements


def pipelines_of(line: str) -> tuple[Pipeline, ...]:
    root, source = tree_of(line)
    if root.has_error or not is_all_read(root, source):
        return ()
    pipelines: list[Pipeline] = []
    commands: list[str] = []
    operator = ";"
    for element in elements_of(root.children):
        if element.node.type not in _PLAIN or element.is_negated or element.operator == "&":
            return ()
        commands.append((element.node.text or b"").decode(errors="replace"))
        if element.operator not in ("|", "|&"):
            pipelines.append(Pipeline(tuple(commands), operator))
            commands, operator = [], element.operator
    return tuple(pipelines)


def _after_the_marker(heredoc: Node) -> Iterator[Node]:
    """The rest of a here-document's first line, which the parser puts inside it."""
    arguments = heredoc.children_by_field_name("argument")
    for child in heredoc.children:
        is_own = child.type.startswith(("heredoc_", "<<", "file_descriptor"))
        if child.type == "heredoc_redirect" or not (is_own or child in arguments):
            yield child


def is_all_read(root: Node, source: bytes) -> bool:
    """Whether the parser passed over nothing that bash would not, such as an escaped space."""
    if re.search(rb"[\0-\x08\x0b-\x1f]|\S\\\n", source):
        return False
    if source[: root.start_byte].strip() or source[root.end_byte :].strip():
        return False
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += node.children
        if node.type in ("string", "heredoc_body"):
            continue
        if (
            node.type == "negated_command"
            and node.children[0].end_byte == node.children[-1].start_byte
        ):
            return False
        for left, right in pairwise(node.children):
            gap = source[left.end_byte : right.start_byte]
            if gap.replace(b"\\\n", b"").strip() or (right.type == "comment" and not gap):
                return False
    return True
