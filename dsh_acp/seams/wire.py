"""A wire: how to write a request to one kind of API, and how to read its stream.

The rest is done for every wire: HTTP, server-sent events, errors, retries, prices and the log.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec import Struct

from dsh_acp.seams.endpoints import Endpoint
from dsh_acp.seams.events import SamplingSet
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.messages import AssistantMessage, Request

DONE = {"type": "done"}
"""Stands for `[DONE]`, the one event that is not JSON."""


class Reported(Exception):
    """A reader raises this for an error inside a stream. Its argument is the event."""


class Counts(Struct, frozen=True):
    input: int
    """The cached and written tokens included."""
    output: int
    cached: int = 0
    written: int = 0
    cost: float | None = None


class Reader(ABC):
    """Adds a stream's events up to a reply."""

    def __init__(self) -> None:
        self.pieces: list[tuple[bool, str]] = []
        """The text so far, each piece with whether it is a thought. The user sees it at once."""
        self.whole = False
        """A stream that ends before this is set was cut off."""
        self.stop: Literal["max_tokens", "refusal"] | None = None
        self.counts: Counts | None = None

    @abstractmethod
    def feed(self, event: Any) -> None:
        """Take the decoded JSON of one event."""

    @abstractmethod
    def message(self, model: str) -> AssistantMessage:
        """Called once, after the last event. It holds no call if the reply was stopped short."""

    def joined(self, *, thought: bool) -> str:
        return join([text for kind, text in self.pieces if kind is thought])


class Wire(ABC):
    """A provider's API. A session makes one for each model, so it may cache what it has encoded."""

    path: str
    """Below the provider's `base_url`."""
    json_lines = False
    """Whether the reply is a line of JSON for each event, and not server-sent events."""

    def __init__(self, endpoint: Endpoint, blob: Callable[[str], bytes]) -> None:
        self.provider = endpoint.provider
        self.model = endpoint.model
        self.settings = endpoint.settings
        self.blob = blob
        """Gives the bytes of an `Image`."""

    @abstractmethod
    def body(self, request: Request) -> bytes:
        """The JSON to post. The same messages must give the same bytes, or caches go cold."""

    @abstractmethod
    def reader(self) -> Reader: ...

    def root(self, base_path: str) -> str:
        """The path that `path` and `models` are below, given that of the `base_url`."""
        return base_path

    def headers(self, key: str) -> dict[str, str]:
        if not key:
            return {}
        if self.settings.key_header:
            return {self.settings.key_header: key}
        return {"authorization": f"Bearer {key}"}

    def sampling(self) -> SamplingSet:
        """The endpoint's `temperature`, `seed` and `extra_body`, as far as `body` sends them."""
        return SamplingSet()

    def adapt(self, refusal: ModelError) -> bool:
        """Adjust to a provider's refusal. Returns whether the request should be sent again."""
        return False


MakeWire = Callable[[Endpoint, Callable[[str], bytes]], Wire]


def join(pieces: Iterable[str]) -> str:
    """Join streamed text, in which the surrogate halves of a character may have come apart."""
    text = "".join(pieces)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
