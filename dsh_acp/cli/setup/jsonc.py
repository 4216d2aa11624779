"""Setting one value in JSON that may have comments and trailing commas. All else stays as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|[\w.+-]+|[^\s\ufeff]', re.DOTALL)
_NESTING = {"{": 1, "[": 1, "}": -1, "]": -1}


class Token(NamedTuple):
    text: str
    start: int
    end: int


def put(source: str, keys: Sequence[str], value: object) -> str:
    """Raises `ValueError` if the source is not valid, or has no object where one is needed."""
    tokens = _tokens(source)
    newline = "\r\n" if "\r\n" in source else "\n"
    if not tokens:
        comments = source + newline if source.strip() else source
        return put(comments + "{" + newline + "}" + newline, keys, value)
    _check(source, tokens)
    for depth, key in enumerate(keys, start=1):
        if tokens[0].text != "{":
            raise ValueError(f"what should hold `{key}` is not an object")
        members = dict(_members(tokens))
        if key not in members:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            member = f"\n{json.dumps(key)}: {json.dumps(value, indent=2, ensure_ascii=False)}"
            member = member.replace("\n", newline + "  " * depth)
            if members:
                member += ","
            at = tokens[0].end
            if not source[at:].lstrip(" \t").startswith(("\n", "\r")):
                member += newline + "  " * (depth - 1)
            return source[:at] + member + source[at:]
        tokens = members[key]
    written = json.dumps(value, ensure_ascii=False)
    return source[: tokens[0].start] + written + source[tokens[-1].end :]


def _tokens(source: str) -> list[Token]:
    found = (Token(match[0], *match.span()) for match in _TOKEN.finditer(source))
    return [token for token in found if not token.text.startswith(("//", "/*"))]


def _check(source: str, tokens: list[Token]) -> None:
    """Raise if the source is not JSON with comments. Blanking them keeps an error's line number."""
    plain = list(re.sub(r"[^\n]", " ", source))
    for token, following in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
        if not (token.text == "," and following.text in ("}", "]")):
            plain[token.start : token.end] = token.text
    json.loads("".join(plain))


def _members(tokens: list[Token]) -> Iterator[tuple[str, list[Token]]]:
    member: list[Token] = []
    depth = 0
    for token in tokens[1:]:
        if depth == 0 and token.text in (",", "}"):
            if member:
                yield json.loads(member[0].text), member[2:]
            member = []
        else:
            member.append(token)
            depth += _NESTING.get(token.text, 0)
