"""Ollama's own wire. Unlike its Chat Completions, it lets a client set the context window."""

import json
from typing import Any

from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import AssistantMessage, Prefix, ToolCall, new_call_id
from dsh_acp.seams.wire import Counts, Reader, Reported
from dsh_plugins.llm.wires.history import HistoryWire, Picture, Result, text_in
from dsh_plugins.llm.wires.think_tags import ThinkTags

_SWITCH: dict[str, bool | str] = {"off": False, "on": True}


class OllamaReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._tags = ThinkTags(self.pieces)
        self._calls: list[ToolCall] = []

    def feed(self, event: Any) -> None:
        if event.get("error"):
            raise Reported(event)
        message = event.get("message") or {}
        if thought := message.get("thinking"):
            self.pieces.append((True, thought))
        if text := message.get("content"):
            self._tags.feed(text)
        for call in message.get("tool_calls") or ():
            function = call["function"]
            arguments = json.dumps(function.get("arguments") or {}, ensure_ascii=False)
            id = call.get("id") or ""
            self._calls.append(ToolCall(new_call_id(), function["name"], arguments, id))
        if event.get("done"):
            self._tags.flush()
            self.whole = True
            if event.get("done_reason") == "length":
                self.stop = "max_tokens"
            if read := event.get("prompt_eval_count"):
                self.counts = Counts(int(read), int(event.get("eval_count") or 0))

    def message(self, model: str) -> AssistantMessage:
        calls = () if self.stop else tuple(self._calls)
        return AssistantMessage(model, self.joined(thought=False), self.joined(thought=True), calls)


class Ollama(HistoryWire):
    path = "../api/chat"  # a `base_url` ends in /v1, where the models are listed
    json_lines = True
    takes_seed = True

    def reader(self) -> Reader:
        return OllamaReader()

    def root(self, base_path: str) -> str:
        return base_path or "/v1"

    def _start_over(self, prefix: Prefix, stale: int) -> None:
        super()._start_over(prefix, stale)
        self._names: dict[str, str] = {}

    def options(self, effort: str | None) -> Json:
        # Without `truncate` and `shift`, Ollama drops the oldest messages of a request, or of a
        # reply in progress, that outgrows the window. With them it says so.
        body: Json = {"model": self.model, "stream": True, "truncate": False, "shift": False}
        if self.form.schema:
            body["format"] = self.form.schema
        if self.form.schema or self.form.verbatim:
            effort = effort or next(iter(self.settings.efforts or ()), "off")
        if effort:
            body["think"] = _SWITCH.get(effort, effort)
        options = {
            "num_ctx": self.settings.context_window,
            "num_predict": self.max_output(thinks=bool(body.get("think"))),
            **self.sampling_options(),
            # Its default punishes a model for copying a line exactly, as an edit must.
            "repeat_penalty": 1 if self.form.verbatim else None,
        }
        body["options"] = {name: value for name, value in options.items() if value is not None}
        return body

    def user(self, content: list[str | Picture]) -> Json:
        return _message("user", content)

    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        wire: Json = {"role": "assistant", "content": message.text}
        if message.reasoning:
            wire["thinking"] = message.reasoning
        if message.calls:
            wire["tool_calls"] = [_call(call) for call in message.calls]
            self._names |= {call.id: call.name for call in message.calls}
        return [wire]

    def results(self, results: list[Result]) -> list[Json]:
        return [
            _message("tool", r.content) | {"tool_call_id": r.id, "tool_name": self._names[r.id]}
            for r in results
        ]


def _message(role: str, content: list[str | Picture]) -> Json:
    message: Json = {"role": role, "content": text_in(content)}
    if images := [part.base64 for part in content if isinstance(part, Picture)]:
        message["images"] = images
    return message


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "function": {"name": call.name, "arguments": json.loads(call.arguments)}}
