"""Reads a Chat Completions stream, with the quirks of the servers that imitate it."""

import json
import re
from typing import Any

from msgspec import Struct, field

from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import AssistantMessage, ToolCall, new_call_id
from dsh_plugins.llm.providers.errors import Reported
from dsh_plugins.llm.providers.think_tags import ThinkTags
from dsh_plugins.llm.providers.transport import DONE
from dsh_plugins.llm.providers.wire import Counts, Reader

_FAILURES = ("error", "aborted", "insufficient_system_resource", "malformed_function_call")
_REFUSALS = ("content_filter", "safety", "prohibited_content", "recitation")
_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class _Call(Struct):
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json | None = None


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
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
        if usage := event.get("usage"):
            self.counts = _counts(usage) or self.counts
        for choice in event.get("choices") or ():
            if choice.get("error"):
                raise Reported(choice)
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
            ToolCall(new_call_id(), call.name, "".join(call.arguments) or "{}", call.id)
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

    def _finish(self, reason: str) -> None:
        if reason in _FAILURES:
            raise Reported({"message": f"the reply ended with `{reason}`"})
        self._tags.flush()
        self.whole = True
        if reason in ("length", "max_tokens"):
            self.stop = "max_tokens"
        elif reason in _REFUSALS:
            self.stop = "refusal"

    def _add(self, delta: Json) -> None:
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if thought := delta.get(name):
            self._reasoning_field = name
            self.pieces.append((True, thought))
        if text := delta.get("content"):
            self._tags.feed(text)
        if text := delta.get("refusal"):
            self.pieces.append((False, text))
            self.stop = "refusal"
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        if self._calls and (extra := delta.get("extra_content")):
            self._calls[0].extra = self._calls[0].extra or extra

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams a block of reasoning in fragments, and wants it back in one piece."""
        last = self._details[-1] if self._details else {}
        name = _TEXT_FIELDS.get(detail.get("type", ""))
        if name and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            whole = (last.get(name) or "") + (detail.get(name) or "")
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
            self._calls.append(call := _Call())
        self._at_index[index] = call
        call.id, call.name = id or call.id, function.get("name") or call.name
        call.extra = part.get("extra_content") or call.extra
        if arguments := function.get("arguments"):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )


def _counts(usage: Json) -> Counts | None:
    if not usage.get("prompt_tokens"):
        return None
    details = usage.get("prompt_tokens_details") or {}
    cached = usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0
    output = usage.get("completion_tokens") or 0
    cost = usage["cost"] if isinstance(usage.get("cost"), int | float) else None
    return Counts(int(usage["prompt_tokens"]), int(output), int(cached), cost=cost)
