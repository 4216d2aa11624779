"""What the three wires share: a history that any provider accepts, and a reply being read.

The rules it keeps:
- A message is encoded once and the same way ever after, so the cache stays warm.
- Only the provider that wrote a payload gets it back, and only while its signatures hold.
- Nothing empty is sent, and no id or arguments that a provider could refuse.
"""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, ClassVar, Literal

from msgspec import Struct, structs

from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.messages import (
    AssistantMessage,
    Message,
    Part,
    Request,
    Text,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from dsh_plugins.llm.providers.catalogue import Endpoint


class Picture(Struct, frozen=True):
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Result(Struct, frozen=True):
    id: str
    content: list[str | Picture]
    failed: bool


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
        """The text so far, each piece with whether it is a thought."""
        self.whole = False
        self.stop: Literal["max_tokens", "refusal"] | None = None
        self.counts: Counts | None = None

    @abstractmethod
    def feed(self, event: Any) -> None: ...

    @abstractmethod
    def message(self, model: str) -> AssistantMessage:
        """Called once, after the last event. It holds no call if the reply was stopped short."""

    def joined(self, *, thought: bool) -> str:
        return "".join([text for kind, text in self.pieces if kind is thought])


class Wire(ABC):
    """One model's view of one history, up to its next `prefix/reset`."""

    path: ClassVar[str]
    reader: ClassVar[Callable[[], Reader]]
    history_field: ClassVar[str] = "messages"
    valid_id: ClassVar[str] = r"[a-zA-Z0-9_-]{1,64}"

    def __init__(self, endpoint: Endpoint, first: Request, blob: Callable[[str], bytes]) -> None:
        self.provider, self.model = endpoint.provider, endpoint.model
        self.settings, self.prefix = endpoint.settings, first.prefix
        self._first, self._blob = first, blob
        self._messages: tuple[Message, ...] = ()
        self._history = bytearray(b",".join(map(encode, self.opening())))
        self._tools = b',"tools":%b' % encode(self.tools()) if self.prefix.tools else b""
        self._ids: dict[str, str] = {}
        self._taken: set[str] = set()

    def opening(self) -> list[Json]:
        return []

    @abstractmethod
    def tools(self) -> list[Json]: ...

    @abstractmethod
    def options(self, effort: str | None) -> Json: ...

    @abstractmethod
    def user(self, content: list[str | Picture]) -> Json: ...

    @abstractmethod
    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        """`signed` is false if what came before the message has changed since it was written."""

    @abstractmethod
    def results(self, results: list[Result]) -> list[Json]: ...

    def continues_in(self, endpoint: Endpoint, request: Request) -> bool:
        first = self._first
        return (
            (request.model, request.prefix, request.stale)
            == (first.model, first.prefix, first.stale)
            and endpoint.settings == self.settings
            and request.messages[: len(self._messages)] == self._messages
        )

    def body(self, request: Request, options: Json) -> bytes:
        new = [encode(item) for item in self._items(request, len(self._messages))]
        self._history += b"," * bool(self._history and new) + b",".join(new)
        self._messages = request.messages
        field = b',"%b":[' % self.history_field.encode()
        return b"".join([encode(options)[:-1], self._tools, field, self._history, b"]}"])

    def _items(self, request: Request, start: int) -> Iterator[Json]:
        numbered = enumerate(request.messages[start:], start)
        for _, run in groupby(numbered, lambda pair: isinstance(pair[1], ToolMessage)):
            results = []
            for number, message in run:
                if isinstance(message, ToolMessage):
                    id, content = self._ids[message.call_id], self._content(message.content)
                    results.append(Result(id, content, message.failed))
                elif isinstance(message, UserMessage):
                    yield self.user(self._content(message.content))
                elif message.calls or message.text.strip():
                    yield from self.assistant(self._safe(message), signed=number >= request.stale)
            if results:
                yield from self.results(results)

    def _safe(self, message: AssistantMessage) -> AssistantMessage:
        own = message.model.startswith(f"{self.provider}/")
        calls = tuple(self._safe_call(call, own) for call in message.calls)
        if own:
            return structs.replace(message, calls=calls)
        return AssistantMessage(message.model, message.text, calls=calls)

    def _safe_call(self, call: ToolCall, own: bool) -> ToolCall:
        theirs = call.provider_id
        keep = own and theirs not in self._taken and re.fullmatch(self.valid_id, theirs)
        id = self._ids[call.id] = theirs if keep else call.id
        self._taken.add(id)
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
        return ToolCall(id, name, call.arguments if _is_object(call.arguments) else "{}")

    def _content(self, parts: Sequence[Part]) -> list[str | Picture]:
        content = [self._part(part) for part in parts]
        return [p for p in content if isinstance(p, Picture) or p.strip()] or ["(empty)"]

    def _part(self, part: Part) -> str | Picture:
        if isinstance(part, Text):
            return part.text
        if not self.settings.images:
            return "[An image was here. This model cannot see images.]"
        try:
            return Picture(part.media_type, base64.b64encode(self._blob(part.blob)).decode())
        except OSError:
            return "[An image was here. Its file is gone.]"


def text_in(content: list[str | Picture]) -> str:
    return "\n".join(part for part in content if isinstance(part, str))


def has_pictures(content: list[str | Picture]) -> bool:
    return any(isinstance(part, Picture) for part in content)


def _is_object(arguments: str) -> bool:
    try:  # `int` refuses NaN and Infinity, as JSON does
        return isinstance(json.loads(arguments, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False
