"""How full the window is: an estimate from the text, corrected by the provider's last count."""

from collections.abc import Iterable

from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Usage
from dsh_acp.seams.messages import AssistantMessage, Message, Prefix, Text
from dsh_acp.seams.transcript import Transcript

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1500
FRAMING_TOKENS = 8
MAX_SCALE = 4


def tokens_in(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def size(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        total += FRAMING_TOKENS
        if isinstance(message, AssistantMessage):
            total += tokens_in(message.text) + tokens_in(message.reasoning)
            total += sum(FRAMING_TOKENS + tokens_in(call.arguments) for call in message.calls)
        else:
            for part in message.content:
                total += tokens_in(part.text) if isinstance(part, Text) else IMAGE_TOKENS
    return total


class TokenEstimate:
    """An estimate of the tokens in a transcript. Each message is counted only once."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self.scale = 1.0
        """The provider's tokens for each estimated one. Never below 1, to err on the safe side."""
        self._prefix: Prefix | None = None
        self._messages: list[Message] = []
        self._fixed = self._history = self._counted = 0

    def fixed(self) -> int:
        """The estimate for the system prompt and the tools."""
        if self._prefix is not self._transcript.prefix:
            self._prefix = self._transcript.prefix
            self._fixed = len(encode(self._prefix)) // BYTES_PER_TOKEN
        return self._fixed

    def history(self) -> int:
        if self._messages is not self._transcript.messages:  # a reset makes a new list
            self._messages, self._history, self._counted = self._transcript.messages, 0, 0
        self._history += size(self._messages[self._counted :])
        self._counted = len(self._messages)
        return self._history

    def used(self) -> int:
        return round((self.fixed() + self.history()) * self.scale)

    def correct(self, usage: Usage) -> None:
        # The reply is left out: its count includes reasoning whose text is never shown.
        estimate = self.fixed() + self.history() - size(self._messages[-1:])
        if not usage.aside and estimate:
            self.scale = min(max(1, usage.input / estimate), MAX_SCALE)
