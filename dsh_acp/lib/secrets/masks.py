"""The table of known values, and their replacement in a text."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

MIN_LENGTH = 16
"""A shorter value, such as the password `postgres`, may be an ordinary word too."""
CONTEXT = 200
"""How many characters before a short value decide whether it stands as the secret."""

MASK = r"\[secret:[\w.#-]+\]"
_IN_A_URL = r"://[^/\s:]*:$"

Span = tuple[int, int, str]
"""The start and the end of a value in a text, and its mask."""


class Secret(Struct, frozen=True):
    name: str
    value: str
    is_word: bool = False
    """Whether it has other uses too, and so is treated like a short value."""


class Known(Struct, frozen=True):
    mask: str
    encoded: bytes
    names: frozenset[str] | None
    """The names after which a short value is masked. None for one that is masked everywhere."""


class KnownSecrets:
    """Values are only added, so a key that was replaced stays masked.

    The table is replaced and never changed in place, because threads read it.
    """

    def __init__(self) -> None:
        self.values: dict[str, Known] = {}
        self._uses: Counter[str] = Counter()

    def add(self, *secrets: Secret) -> None:
        """A second value of the same name gets `[secret:NAME#2]`."""
        values = dict(self.values)
        for secret in secrets:
            old = values.get(secret.value)
            if old and old.names is not None:
                values[secret.value] = Known(old.mask, old.encoded, old.names | {secret.name})
            elif not old:
                is_short = secret.is_word or len(secret.value) < MIN_LENGTH
                names = frozenset([secret.name]) if is_short else None
                encoded = secret.value.encode(errors="surrogateescape")
                values[secret.value] = Known(self._new_mask(secret.name), encoded, names)
        self.values = values

    def may_be_in(self, data: bytes) -> bool:
        """A quick test of UTF-8 data. It is also true of a short value that is no secret there."""
        return any(known.encoded in data for known in self.values.values())

    def mask(self, text: str) -> str:
        spans = self.spans(text)
        return with_masks(text, spans) if spans else text

    def spans(self, text: str, start: int = 0) -> list[Span]:
        """Where the values are, in order. A value that lies inside another is left out."""
        found = [
            span
            for value, known in self.values.items()
            if value in text
            for span in _places(text, start, value, known)
        ]
        spans: list[Span] = []
        for span in sorted(found, key=lambda span: (span[0], -span[1])):
            if not spans or span[1] > spans[-1][1]:
                spans.append(span)
        return spans

    def masks_in(self, text: str) -> list[str]:
        """The masks in a text that stand for a known value."""
        if "[secret:" not in text:
            return []
        masks = {known.mask for known in self.values.values()}
        return [mask for mask in dict.fromkeys(re.findall(MASK, text)) if mask in masks]

    def _new_mask(self, name: str) -> str:
        name = re.sub(r"[^\w.-]", "_", name)
        self._uses[name] += 1
        number = self._uses[name]
        return f"[secret:{name}]" if number == 1 else f"[secret:{name}#{number}]"


def with_masks(text: str, spans: list[Span], start: int = 0, end: int | None = None) -> str:
    pieces = []
    for first, last, mask in spans:
        pieces += [text[start:first], mask]
        start = last
    return "".join([*pieces, text[start:end]])


def _places(text: str, start: int, value: str, known: Known) -> Iterator[Span]:
    at = text.find(value, start)
    while at >= 0:
        end = at + len(value)
        if known.names is None or _stands_as_secret(text, at, end, known.names):
            yield at, end, known.mask
        at = text.find(value, end)


def _stands_as_secret(text: str, start: int, end: int, names: frozenset[str]) -> bool:
    """Whether a value stands as in `NAME=value`, `"NAME": "value"`, `<NAME>value` or `:value@`."""
    following = text[end : end + 1]
    if following.isalnum() or following in ("_", "("):
        return False
    before = text[max(0, start - CONTEXT) : start]
    if following == "@" and re.search(_IN_A_URL, before):
        return True
    head = before.rstrip("\"'`\\").rstrip(" \t")
    if head.endswith(" value="):
        head = head.removesuffix(" value=")
    elif head.endswith(("=", ":", ">")):
        head = head[:-1]
    elif not before.endswith((' "', " '")):
        return False
    head = head.rstrip(" \t").rstrip("\"'\\")
    return any(_ends_with_name(head, name) for name in names)


def _ends_with_name(text: str, name: str) -> bool:
    if not text.endswith(name):
        return False
    rest = text.removesuffix(name)
    # In JSON, a line ends with the two characters `\n`.
    return not (rest[-1:].isalnum() or rest.endswith("_")) or rest.endswith("\\n")
