"""What the wires share: a history that any provider accepts.

The rules it keeps:
- A message is encoded once and the same way ever after, so the cache stays warm.
- Only the provider that wrote a payload gets it back, and only while its signatures hold.
- Nothing empty is sent, and no id or arguments that a provider could refuse.
"""

import base64
import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import ClassVar

from msgspec import Struct, structs

from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.endpoints import EFFORTS
from dsh_acp.seams.events import SamplingSet
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.messages import (
    AssistantMessage,
    Message,
    Part,
    Prefix,
    ReplyForm,
    Request,
    Text,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from dsh_acp.seams.providers import Endpoint, Quirks
from dsh_acp.seams.wire import Wire
from dsh_plugins.llm.wires.schemas import fitted

THINKING_TOKENS = 2048
"""What a model may think, on top of `ReplyForm.max_output`, before a reply with a schema."""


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


class HistoryWire(Wire):
    history_field: ClassVar[str] = "messages"
    valid_id: ClassVar[str] = r"[a-zA-Z0-9_-]{1,64}"
    optional: ClassVar[dict[str, str]] = {
        "temperature": "temperature",  # which many models refuse while they think
        "prompt_cache_key": "prompt_cache_key",
    }
    """Fields that a request can do without, each with a pattern for a refusal that blames it."""
    takes_seed: ClassVar[bool] = False

    def __init__(self, endpoint: Endpoint, blob: Callable[[str], bytes]) -> None:
        super().__init__(endpoint, blob)
        self.quirks = self.settings.quirks or Quirks()
        self.omitted = set(self.quirks.omit)
        self.local, self.thread = endpoint.local, endpoint.thread
        self._temperature, self._seed = endpoint.temperature, endpoint.seed
        self.form = ReplyForm()
        """That of the request being written."""
        self._messages: tuple[Message, ...]
        self._history: bytearray
        self._tools: bytes
        self._start_over(Prefix(), 0)

    def opening(self) -> list[Json]:
        """The system prompt, for a wire that takes it as the first message."""
        return [{"role": "system", "content": self.prefix.system}] if self.prefix.system else []

    def tools(self) -> list[Json]:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": self.schema(tool)}
            for tool in self.prefix.tools
        )
        return [{"type": "function", "function": function} for function in functions]

    @abstractmethod
    def options(self, effort: str | None) -> Json: ...

    @abstractmethod
    def user(self, content: list[str | Picture]) -> Json: ...

    @abstractmethod
    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        """`signed` is false if what came before the message has changed since it was written."""

    @abstractmethod
    def results(self, results: list[Result]) -> list[Json]: ...

    def schema(self, tool: ToolSpec) -> Json:
        """A tool's parameters, as this wire takes them."""
        return fitted(tool.parameters)

    def max_output(self, *, thinks: bool = False) -> int | None:
        """The lower of the model's limit and the request's."""
        asked = self.form.max_output
        if asked and thinks and (self.form.schema or self.form.verbatim):
            asked += THINKING_TOKENS
        return min(filter(None, (asked, self.settings.max_output)), default=None)

    def sampling(self) -> SamplingSet:
        extra = self.settings.extra_body or {}
        return SamplingSet(
            None if "temperature" in self.omitted else self._temperature,
            self._seed if self.takes_seed and "seed" not in self.omitted else None,
            {name: value for name, value in extra.items() if name not in self.omitted} or None,
        )

    def sampling_options(self) -> Json:
        """The config's temperature holds unless the request raises its own, to get out of a rut."""
        configured, temperature = self.sampling(), self.form.temperature
        if not temperature and configured.temperature is not None:
            temperature = configured.temperature
        options = {"temperature": temperature, "seed": configured.seed}
        return {name: value for name, value in options.items() if value is not None}

    def common_options(self) -> Json:
        """The fields that the hosted wires spell alike."""
        options: Json = {"model": self.model, "stream": True, **self.sampling_options()}
        if self.quirks.cache_key and self.thread:
            options["prompt_cache_key"] = self.thread
        return options

    def body(self, request: Request) -> bytes:
        grown = request.messages[: len(self._messages)] == self._messages
        if not grown or (request.prefix, request.stale) != (self.prefix, self._stale):
            self._start_over(request.prefix, request.stale)
        for item in list(self._items(request, len(self._messages))):
            if self._history:
                self._history += b","
            self._history += encode(item)
        self._messages, self.form = request.messages, request.form or ReplyForm()
        efforts = EFFORTS if self.settings.efforts is None else self.settings.efforts
        options = self.options(request.thinking if request.thinking in efforts else None)
        options = _merged(options, self.settings.extra_body or {})
        head = encode({name: value for name, value in options.items() if name not in self.omitted})
        field = b',"%b":[' % self.history_field.encode()
        return b"".join([head[:-1], self._tools, field, self._history, b"]}"])

    def adapt(self, refusal: ModelError) -> bool:
        for name, blame in self.optional.items():
            if name not in self.omitted and re.search(blame, str(refusal)):
                self.omitted.add(name)
                return True
        return False

    def _start_over(self, prefix: Prefix, stale: int) -> None:
        self.prefix, self._stale = prefix, stale
        self._messages = ()
        self._history = bytearray(b",".join(map(encode, self.opening())))
        self._tools = b',"tools":%b' % encode(self.tools()) if prefix.tools else b""
        self._ids: dict[str, str] = {}
        self._taken: set[str] = set()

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
        valid = re.fullmatch(self.quirks.call_id or self.valid_id, theirs)
        keep = own and valid and theirs not in self._taken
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
            return Picture(part.media_type, base64.b64encode(self.blob(part.blob)).decode())
        except OSError:
            return "[An image was here. Its file is gone.]"


def _merged(options: Json, extra: Json) -> Json:
    merged = dict(options)
    for name, value in extra.items():
        are_tables = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = _merged(merged[name], value) if are_tables else value
    return merged


def text_in(content: list[str | Picture]) -> str:
    return "\n".join(part for part in content if isinstance(part, str))


def has_pictures(content: list[str | Picture]) -> bool:
    return any(isinstance(part, Picture) for part in content)


def _is_object(arguments: str) -> bool:
    try:  # `int` refuses NaN and Infinity, as JSON does
        return isinstance(json.loads(arguments, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False
