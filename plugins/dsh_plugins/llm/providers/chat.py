"""The Chat Completions wire, as DeepSeek and compatible servers speak it."""

from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import AssistantMessage, ToolCall
from dsh_plugins.llm.providers.chat_reader import ChatReader
from dsh_plugins.llm.providers.wire import Picture, Result, Wire, has_pictures, text_in

# What Gemini takes in place of a signature, for calls that it did not make itself.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Chat(Wire):
    path = "chat/completions"
    reader = ChatReader
    valid_id = r"[\x21-\x7e]{1,40}"

    def opening(self) -> list[Json]:
        return [{"role": "system", "content": self.prefix.system}] if self.prefix.system else []

    def tools(self) -> list[Json]:
        return [{"type": "function", "function": tool} for tool in self.prefix.tools]

    def options(self, effort: str | None) -> Json:
        options = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        # DeepSeek counts the cap against the window, so its own default is the better one.
        if self.settings.max_output and self.settings.dialect != "deepseek":
            options["max_tokens"] = self.settings.max_output
        if self.settings.dialect == "openrouter" and self.model.startswith("anthropic/"):
            options["cache_control"] = {"type": "ephemeral"}  # Claude caches only when asked
        match self.settings.dialect, effort:
            case _, None:
                return options
            case "deepseek", "off":
                return options | {"thinking": {"type": "disabled"}}
            case "deepseek", _:
                return options | {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
            case "openrouter", _:
                return options | {"reasoning": {"effort": effort}}
        return options | {"reasoning_effort": effort}

    def user(self, content: list[str | Picture]) -> Json:
        parts = [_part(part) for part in content] if has_pictures(content) else text_in(content)
        return {"role": "user", "content": parts}

    def assistant(self, message: AssistantMessage, *, signed: bool) -> list[Json]:
        payload = message.payload if isinstance(message.payload, dict) else {}
        wire: Json = {"role": "assistant", "content": message.text}
        field = payload.get("reasoning_field", "reasoning_content")
        if field and (message.reasoning or self.settings.dialect == "deepseek"):
            wire[field] = message.reasoning  # DeepSeek wants it even when it is empty
        signatures = payload if signed else {}
        if details := signatures.get("reasoning_details"):
            wire["reasoning_details"] = details
        if message.calls:
            calls = wire["tool_calls"] = [_call(call) for call in message.calls]
            extras = signatures.get("extra_content") or []
            if not any(extras) and self.settings.dialect == "gemini":
                extras = [_UNSIGNED]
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
        if pictures := [p for r in results for p in r.content if isinstance(p, Picture)]:
            wire.append(self.user(["The images from those tool results:", *pictures]))
        return wire


def _part(part: str | Picture) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.url}}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}
