"""Masks output that arrives in pieces, so that no value survives by being split or cut."""

import codecs

from dsh_acp.lib.secrets import known
from dsh_acp.lib.secrets.masks import CONTEXT, MIN_LENGTH, with_masks


class MaskedStream:
    """Text that may be the start of a value waits for the next piece."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._context = self._held = ""

    def feed(self, data: bytes) -> bytes:
        start = len(self._context)
        text = self._context + self._held + self._decoder.decode(data)
        cut = min((_unfinished(text, start, value) for value in known().values), default=len(text))
        spans = [span for span in known().spans(text, start) if span[0] < cut]
        if spans:
            cut = max(cut, spans[-1][1])
        self._context, self._held = text[max(0, cut - CONTEXT) : cut], text[cut:]
        return with_masks(text, spans, start, cut).encode(errors="surrogateescape")

    def rest(self) -> bytes:
        """What was held back. A program that stops in the middle of a value has leaked none."""
        start, held = len(self._context), self._held + self._decoder.decode(b"", final=True)
        text, self._context, self._held = self._context + held, "", ""
        spans = known().spans(text, start)
        if not spans and len(held) >= MIN_LENGTH:
            masks = (each.mask for value, each in known().values.items() if value.startswith(held))
            spans = [(start, len(text), next(masks, held))]
        return with_masks(text, spans, start).encode(errors="surrogateescape")


def _unfinished(text: str, start: int, value: str) -> int:
    """Where the end of the text begins to spell the value. The text's length if it does not."""
    at = text.find(value[0], max(start, len(text) - len(value)))
    while at >= 0 and not value.startswith(text[at:]):
        at = text.find(value[0], at + 1)
    return len(text) if at < 0 else at
