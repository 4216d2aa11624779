"""Masks output that arrives in pieces, so that no value survives by being split or cut."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable

from dsh_acp.lib.secrets import known
from dsh_acp.lib.secrets.masks import CONTEXT, MIN_LENGTH, Span, with_masks

_HALF_A_COLOUR = r"\x1b(?:\[[\d;]{0,64})?\Z"
_COLOUR = rf"\x1b\[[\d;]{{0,64}}[mK]|{_HALF_A_COLOUR}"


class MaskedStream:
    """Text that may be the start of a value waits for the next piece.

    Values are looked for with the colours left out, since `grep --color` puts some inside them.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._context = self._held = ""

    def feed(self, data: bytes) -> bytes:
        start = len(self._context)
        text = self._context + self._held + self._decoder.decode(data)
        plain = self._context + _uncoloured(text[start:])
        ends = (_unfinished(plain, start, value) for value in known().values)
        cut = min(ends, default=len(plain))
        spans = [span for span in known().spans(plain, start) if span[0] < cut]
        if spans:
            cut = max(cut, spans[-1][1])
        if cut < len(plain):
            end = _offsets(text, start)(cut)
        else:
            half = re.search(_HALF_A_COLOUR, text[start:][-70:])
            end = len(text) - (len(half[0]) if half else 0)
        self._context, self._held = plain[max(0, cut - CONTEXT) : cut], text[end:]
        return _masked(text, spans, start, end)

    def rest(self) -> bytes:
        """What was held back. A program that stops in the middle of a value has leaked none."""
        start = len(self._context)
        text = self._context + self._held + self._decoder.decode(b"", final=True)
        held = _uncoloured(text[start:])
        spans = known().spans(self._context + held, start)
        if not spans and len(held) >= MIN_LENGTH:
            masks = (each.mask for value, each in known().values.items() if value.startswith(held))
            spans = [(start, start + len(held), next(masks, held))]
        self._context = self._held = ""
        return _masked(text, spans, start, len(text))


def _uncoloured(text: str) -> str:
    return re.sub(_COLOUR, "", text) if "\x1b" in text else text


def _offsets(text: str, start: int) -> Callable[[int], int]:
    """Gives the place in `text` of each character of its uncoloured version."""
    places, shifts = [], [0]
    for colour in re.compile(_COLOUR).finditer(text, start):
        places.append(colour.start() - shifts[-1])
        shifts.append(shifts[-1] + len(colour[0]))
    return lambda at: at + shifts[bisect_right(places, at)]


def _masked(text: str, spans: list[Span], start: int, end: int) -> bytes:
    """The colours inside a value follow its mask, so that the rest looks as it would have."""
    if spans and "\x1b" in text:
        offset = _offsets(text, start)
        places = [(offset(first), offset(last - 1) + 1, mask) for first, last, mask in spans]
        spans = [(a, b, mask + "".join(re.findall(_COLOUR, text[a:b]))) for a, b, mask in places]
    return with_masks(text, spans, start, end).encode(errors="surrogateescape")


def _unfinished(text: str, start: int, value: str) -> int:
    """Where the end of the text begins to spell the value. The text's length if it does not."""
    at = text.find(value[0], max(start, len(text) - len(value)))
    while at >= 0 and not value.startswith(text[at:]):
        at = text.find(value[0], at + 1)
    return len(text) if at < 0 else at
