"""OpenAI's Responses wire, without server-side state: reasoning travels encrypted."""

from typing import Any, ClassVar

from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import AssistantMessage, ToolCall, new_call_id
from dsh_acp.seams.wire import Counts, Reader, Reported
from dsh_plugins.llm.wires.history import HistoryWire, Picture, Result, has_pictures, text_in

_NO_REASONING = ("gpt-3", "gpt-4")


class ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []

    def feed(self, event: Any) -> None:
        match event.get("type", "error").removeprefix("response."):
            case "output_text.delta":
                self.pieces.append((False, event["delta"]))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.pieces.append((True, event["delta"]))
            case "reasoning_summary_part.added" if self.pieces and self.pieces[-1][0]:
                self.pieces.append((True, "\n\n"))
            case "refusal.delta":
                self.pieces.append((False, event["delta"]))
                self.stop = "refusal"
            case "output_item.done":
                self._items.append(event["item"])
            case "completed" | "incomplete" as ending:
                self._finish(event["response"], cut=ending == "incomplete")
            case "failed":
                raise Reported(event["response"].get("error") or "the response failed")
            case "error":
                raise Reported(event)

    def message(self, model: str) -> AssistantMessage:
        # A reply that stopped short has lost items that its reasoning must be followed by.
        items = [] if self.stop else self._items
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        calls = tuple(
            ToolCall(new_call_id(), item["name"], item["arguments"], item["call_id"])
            for item in items
            if item["type"] == "function_call"
        )
        text, reasoning = self.joined(thought=False), self.joined(thought=True)
        return AssistantMessage(model, text, reasoning, calls, {"items": items} if items else None)

    def _finish(self, response: Json, *, cut: bool) -> None:
        self.whole = True
        self._items = self._items or response.get("output") or []
        self._show_what_was_not_streamed()
        if cut:
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self.stop = "refusal" if filtered else "max_tokens"
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            cached, written = details.get("cached_tokens"), details.get("cache_write_tokens")
            tokens = usage["input_tokens"], usage["output_tokens"]
            self.counts = Counts(*tokens, cached or 0, written or 0)

    def _show_what_was_not_streamed(self) -> None:
        """Show the text of items that the server sent whole, with no deltas before them."""
        for thought, kind in ((True, "reasoning"), (False, "message")):
            if self.joined(thought=thought).strip():
                continue
            for item in self._items:
                if item["type"] == kind:
                    parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
                    self.pieces += [(thought, part["text"]) for part in parts if part.get("text")]


class Responses(HistoryWire):
    path = "responses"
    history_field = "input"
    optional: ClassVar = HistoryWire.optional | {
        # OpenAI gives summaries only to organisations that it has verified.
        "reasoning.summary": r"reasoning[. ]summar",
        "include": r"(?i)encrypted content is not supported",
    }

    def reader(self) -> Reader:
        return ResponsesReader()

    def opening(self) -> list[Json]:
        return []

    def tools(self) -> list[Json]:
        # Strict is the default here, and would make every optional parameter required.
        tools: list[Json] = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": self.schema(tool), "strict": False}
            for tool in self.prefix.tools
        ]
        if name := self.quirks.tool_namespace:
            description = "The tools of the user's coding agent"
            return [{"type": "namespace", "name": name, "description": description, "tools": tools}]
        return tools

    def options(self, effort: str | None) -> Json:
        options = self.common_options() | {"store": False}
        if self.prefix.system:
            options["instructions"] = self.prefix.system
        if limit := self.max_output(thinks=not self.model.startswith(_NO_REASONING)):
            options["max_output_tokens"] = limit
        if schema := self.form.schema:
            options["text"] = {"format": {"type": "json_schema", "name": "reply", "schema": schema}}
        if not self.model.startswith(_NO_REASONING):
            options["include"] = ["reasoning.encrypted_content"]
            reasoning = {} if "reasoning.summary" in self.omitted else {"summary": "auto"}
            if effort:
                reasoning["effort"] = effort
            if reasoning:
                options["reasoning"] = reasoning
        return options

    def user(self, content: list[str | Picture]) -> Json:
        return {"role": "user", "content": _content(content)}

    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        calls = map(self._call, message.calls)
        items = message.payload.get("items", []) if isinstance(message.payload, dict) else []
        thoughts = [item for item in items if item["type"] == "reasoning"]
        # DeepSeek's reasoning is plain `content`. An item with neither is a dead id.
        readable = all(item.get("encrypted_content") or item.get("content") for item in thoughts)
        if items and readable and signed and message.model == f"{self.provider}/{self.model}":
            return [
                item | next(calls) if item["type"] == "function_call" else item for item in items
            ]
        # Without their ids, items need not follow the reasoning that they came with.
        said = {"role": "assistant", "content": message.text}
        if phases := [item["phase"] for item in items if item.get("phase")]:
            said["phase"] = phases[-1]
        return [said, *calls] if message.text.strip() else [*calls]

    def results(self, results: list[Result]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": r.id, "output": _content(r.content)}
            for r in results
        ]

    def _call(self, call: ToolCall) -> Json:
        item = {"type": "function_call", "call_id": call.id, "name": call.name}
        if self.quirks.tool_namespace:
            item["namespace"] = self.quirks.tool_namespace
        return item | {"arguments": call.arguments}


def _content(content: list[str | Picture]) -> str | list[Json]:
    if not has_pictures(content):
        return text_in(content)
    return [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": part.url, "detail": "auto"}
        for part in content
    ]
