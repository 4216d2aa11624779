"""The Chat Completions wire, as DeepSeek and compatible servers speak it."""

import json
import re
from collections.abc import Callable
from typing import Any, ClassVar

from msgspec import Struct, field

from dsh_acp.seams.data import Json
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.messages import AssistantMessage, Request, ToolCall, new_call_id
from dsh_acp.seams.providers import Endpoint
from dsh_acp.seams.wire import DONE, Counts, Reader, Reported, join
from dsh_plugins.llm.wires.history import HistoryWire, Picture, Result, has_pictures, text_in
from dsh_plugins.llm.wires.think_tags import ThinkTags

# Words in a finish reason. Gemini's have two parts, as in `content_filter: RECITATION`.
_FAILURES = ("error", "abort", "insufficient_system_resource", "malformed", "unexpected_tool_call")
_LIMITS = ("length", "max_tokens", "context_window_exceeded")
_REFUSALS = ("content_filter", "safety", "prohibited_content", "recitation", "sensitive", "refusal")
_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}
_ALTERNATING_FAMILIES = ("mistral", "ministral", "devstral", "magistral", "codestral", "mixtral")
_ROLES_REFUSED = r"(?i)roles must alternate|unexpected role '\w+' after|successive user"


class _Call(Struct):
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json | None = None


class ChatReader(Reader):
    def __init__(self, *, may_answer_in_reasoning: bool = False) -> None:
        super().__init__()
        self._may_answer_in_reasoning = may_answer_in_reasoning
        self._answers_in_reasoning = False
        self._tags = ThinkTags(self.pieces)
        self._calls: list[_Call] = []
        self._at_index: dict[int | None, _Call] = {}
        self._reasoning_field = ""
        self._details: list[Json] = []

    def feed(self, event: Any) -> None:
        if event is DONE:
            return self._finish("stop")
        if event.get("error"):
            raise Reported(event)
        self._count(event.get("x_groq") or {})
        self._count(event)
        for choice in event.get("choices") or ():
            if choice.get("error"):
                raise Reported(choice)
            if not event.get("usage"):
                self._count(choice)  # Moonshot's place for it
            self._add(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                self._finish(reason.lower())
        return None

    def message(self, model: str) -> AssistantMessage:
        text, reasoning = self.joined(thought=False), self.joined(thought=True)
        # Some templates put the opening tag in the prompt, so only the closing one arrives.
        closing = None if reasoning else re.search(r"^</think>\s*", text, re.MULTILINE)
        if closing and not re.search("<think>|```", text[: closing.start()]):
            reasoning, text = text[: closing.start()], text[closing.end() :]
        made = [] if self.stop else [call for call in self._calls if call.name or call.id]
        calls = tuple(
            ToolCall(new_call_id(), call.name, join(call.arguments) or "{}", call.id)
            for call in made
        )
        payload: Json = {}
        if reasoning and self._reasoning_field != "reasoning_content":
            payload["reasoning_field"] = self._reasoning_field
        if self._details:
            payload["reasoning_details"] = self._details
        if any(call.extra for call in made):
            payload["extra_content"] = [call.extra for call in made]
        return AssistantMessage(model, text, reasoning, calls, payload or None)

    def _count(self, holder: Json) -> None:
        if usage := holder.get("usage"):
            self.counts = _counts(usage) or self.counts

    def _finish(self, reason: str) -> None:
        if any(word in reason for word in _FAILURES):
            raise Reported({"message": f"the reply ended with `{reason}`"})
        self._tags.flush()
        self.whole = True
        if any(word in reason for word in _LIMITS):
            self.stop = "max_tokens"
        elif any(word in reason for word in _REFUSALS):
            self.stop = "refusal"

    def _add(self, delta: Json) -> None:
        self._add_thought(delta)
        content = delta.get("content")
        if isinstance(content, list):
            for part in content:
                self._add_part(part)
        elif content:
            self._tags.feed(content)
        if text := delta.get("refusal"):
            self.pieces.append((False, text))
            self.stop = "refusal"
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        if self._calls and (extra := delta.get("extra_content")):
            self._calls[0].extra = self._calls[0].extra or extra

    def _add_thought(self, delta: Json) -> None:
        for name in ("reasoning_content", "reasoning", "reasoning_text"):
            if delta.get(name):
                # LM Studio holds a thinking model's reasoning to the schema, and sends no content.
                if self._may_answer_in_reasoning and delta[name].strip():
                    self._may_answer_in_reasoning = False
                    self._answers_in_reasoning = delta[name].lstrip().startswith("{")
                self._reasoning_field = name
                self.pieces.append((not self._answers_in_reasoning, delta[name]))
                return
        for detail in delta.get("reasoning_details") or ():
            if thought := detail.get("text") or detail.get("summary"):
                self.pieces.append((True, thought))

    def _add_part(self, part: Json) -> None:
        """Mistral's content is a list of parts when it thinks, or cites."""
        thinking = part.get("thinking") or []
        for inner in [{"text": thinking}] if isinstance(thinking, str) else thinking:
            if inner.get("text"):
                self._reasoning_field = "content"
                self.pieces.append((True, inner["text"]))
        if part.get("text"):
            self._tags.feed(part["text"])

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams a block of reasoning in fragments, and wants it back in one piece."""
        last = self._details[-1] if self._details else {}
        name = _TEXT_FIELDS.get(detail.get("type", ""))
        if name and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            whole = _extended(last.get(name) or "", detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: whole}
        else:
            self._details.append(detail)

    def _add_to_call(self, part: Json) -> None:
        index, id, function = part.get("index"), part.get("id"), part.get("function") or {}
        call = self._at_index.get(index)
        if index is None:
            named = (call for call in self._calls if id and call.id == id)
            call = next(named, self._calls[-1] if self._calls else None)
            if call and call.name and not id and function.get("name"):
                call = None
        if call is None or (id and call.id and id != call.id):
            call = _Call()
            self._calls.append(call)
        self._at_index[index] = call
        call.id, call.name = id or call.id, function.get("name") or call.name
        call.extra = part.get("extra_content") or call.extra
        if arguments := function.get("arguments"):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )


def _extended(text: str, piece: str) -> str:
    return text[:-1] + join([text[-1:], piece])


def _counts(usage: Json) -> Counts | None:
    if not usage.get("prompt_tokens"):
        return None
    details = usage.get("prompt_tokens_details") or {}
    cached = details.get("cached_tokens") or usage.get("cached_tokens")
    cached = cached or usage.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or 0
    output = usage.get("completion_tokens") or 0
    cost = usage["cost"] if isinstance(usage.get("cost"), int | float) else None
    return Counts(int(usage["prompt_tokens"]), int(output), int(cached), int(written), cost)


class Chat(HistoryWire):
    path = "chat/completions"
    valid_id = r"[\x21-\x7e]{1,40}"
    optional: ClassVar = HistoryWire.optional | {
        name: name for name in ("stream_options", "cache_control", "chat_template_kwargs", "seed")
    }
    takes_seed = True

    def __init__(self, endpoint: Endpoint, blob: Callable[[str], bytes]) -> None:
        super().__init__(endpoint, blob)
        in_family = any(family in self.model.lower() for family in _ALTERNATING_FAMILIES)
        self._alternates = self.quirks.alternate_roles or in_family

    def reader(self) -> Reader:
        is_lmstudio = self.settings.server == "lmstudio"
        return ChatReader(may_answer_in_reasoning=is_lmstudio and bool(self.form.schema))

    def body(self, request: Request) -> bytes:
        if not self._alternates:
            return super().body(request)
        from dsh_plugins.llm.wires.alternating import alternating

        return super().body(alternating(request))

    def adapt(self, refusal: ModelError) -> bool:
        if not self._alternates and re.search(_ROLES_REFUSED, str(refusal)):
            self._alternates = True
            self._start_over(self.prefix, self._stale)
            return True
        return super().adapt(refusal)

    def options(self, effort: str | None) -> Json:
        options = self.common_options() | {"stream_options": {"include_usage": True}}
        always_thinks = "gpt-oss" in self.model.lower()
        if limit := self.max_output(thinks=bool(effort) or always_thinks):
            options["max_tokens"] = limit
        if self.form.schema:
            held = {"name": "reply", "strict": True, "schema": self.form.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": held}
        if self.form.schema or self.form.verbatim:
            if self.local and not effort and always_thinks:
                effort = "low"
                options["chat_template_kwargs"] = {"reasoning_effort": effort}
            elif self.local and not effort:
                options["chat_template_kwargs"] = {"enable_thinking": False}
        if self.model.startswith(self.quirks.cache_mark_for):
            options["cache_control"] = {"type": "ephemeral"}
        match self.quirks.effort_field, effort:
            case _, None:
                return options
            case "thinking", "off":
                return options | {"thinking": {"type": "disabled"}}
            case "thinking", "on":
                return options | {"thinking": {"type": "enabled"}}
            case "thinking", _:
                return options | {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
            case "reasoning", _:
                return options | {"reasoning": {"effort": effort}}
        return options | {"reasoning_effort": effort}

    def user(self, content: list[str | Picture]) -> Json:
        parts = [_part(part) for part in content] if has_pictures(content) else text_in(content)
        return {"role": "user", "content": parts}

    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        payload = message.payload if isinstance(message.payload, dict) else {}
        wire: Json = {"role": "assistant", "content": message.text}
        place = payload.get("reasoning_field", "reasoning_content")
        if place == "content":
            thought = {"type": "thinking", "thinking": [_part(message.reasoning)]}
            wire["content"] = [thought, _part(message.text)] if message.text else [thought]
        elif place and (message.reasoning or self.quirks.wants_reasoning):
            wire[place] = message.reasoning
        signatures = payload if signed else {}
        if details := signatures.get("reasoning_details"):
            wire["reasoning_details"] = details
        if message.calls:
            calls = wire["tool_calls"] = [_call(call) for call in message.calls]
            extras = signatures.get("extra_content") or []
            if not any(extras) and self.quirks.unsigned_call:
                extras = [self.quirks.unsigned_call]
            for call, extra in zip(calls, extras, strict=False):
                if extra:
                    call["extra_content"] = extra
        return [wire]

    def results(self, results: list[Result]) -> list[Json]:
        wire: list[Json] = [
            {"role": "tool", "tool_call_id": r.id, "content": text_in(r.content) or "(an image)"}
            for r in results
        ]
        # A tool message holds only text.
        pictures = [part for r in results for part in r.content if isinstance(part, Picture)]
        if pictures:
            if self._alternates:
                wire.append({"role": "assistant", "content": "(Waiting for the images.)"})
            wire.append(self.user(["The images from those tool results:", *pictures]))
        return wire


def _part(part: str | Picture) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.url}}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}
