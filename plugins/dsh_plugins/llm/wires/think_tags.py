"""Tells thought from text for servers that leave `<think>` tags in the content."""

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Splits `<think>` tags from a streamed reply. Only a tag that opens the message counts."""

    def __init__(self, pieces: list[tuple[bool, str]]) -> None:
        self._pieces = pieces
        self._state: Literal["start", "thought", "gap", "text"] = "start"
        self._held = ""  # what may yet turn out to be a tag

    def feed(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if self._state == "start":
            if text.lstrip().startswith(_OPEN):
                self._state, text = "thought", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._state = "text"
        if self._state == "thought":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._state = "gap"
            elif (start := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[start:]):
                thought, self._held = thought[:start], thought[start:]
            if thought:
                self._pieces.append((True, thought))
        if self._state == "gap":
            text = text.lstrip()
            if text:
                self._state = "text"
        if text:
            self._pieces.append((False, text))

    def flush(self) -> None:
        if self._held:
            self._pieces.append((self._state == "thought", self._held))
            self._held = ""
