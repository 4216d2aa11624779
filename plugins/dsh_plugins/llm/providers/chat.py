"""The Chat Completions wire, as DeepSeek and compatible servers speak it."""

import json
from itertools import groupby
from typing import Any

import httpx

from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Chunk, Usage
from dsh_acp.seams.llm import ModelError, OnChunk, Reply
from dsh_acp.seams.messages import (
    AssistantMessage,
    Request,
    ToolCall,
    ToolMessage,
    new_call_id,
    text_of,
)
from dsh_plugins.llm.providers import sse
from dsh_plugins.llm.providers.catalogue import Endpoint


async def complete(
    client: httpx.AsyncClient, endpoint: Endpoint, request: Request, on_chunk: OnChunk
) -> Reply:
    reader = _Reader()

    async def on_events(events: list[bytes]) -> None:
        pieces = [piece for data in events for piece in reader.feed(data)]
        # What arrived together is logged and shown together.
        for thought, group in groupby(pieces, key=lambda piece: piece.thought):
            await on_chunk(Chunk("".join(piece.text for piece in group), thought))

    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    url = f"{endpoint.base_url}/chat/completions"
    await sse.post(client, url, headers, _body(endpoint, request), on_events)
    return reader.reply(endpoint, request.model)


def _body(endpoint: Endpoint, request: Request) -> Json:
    messages: list[Json] = [{"role": "system", "content": request.prefix.system}]
    ids: dict[str, str] = {}
    for message in request.messages:
        if isinstance(message, AssistantMessage):
            ids = {call.id: call.provider_id or call.id for call in message.calls}
            messages.append(_assistant(message, ids, endpoint))
        elif isinstance(message, ToolMessage):
            text = text_of(message.content)
            messages.append({"role": "tool", "tool_call_id": ids[message.call_id], "content": text})
        else:
            messages.append({"role": "user", "content": text_of(message.content)})
    body: Json = {"model": endpoint.model, "messages": messages}
    if request.prefix.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.prefix.tools]
    return body | {"stream": True, "stream_options": {"include_usage": True}}


def _assistant(message: AssistantMessage, ids: dict[str, str], endpoint: Endpoint) -> Json:
    wire: Json = {"role": "assistant", "content": message.text}
    if message.reasoning or endpoint.provider == "deepseek":  # which wants it even when empty
        wire["reasoning_content"] = message.reasoning
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": ids[call.id],
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return wire


class _Reader:
    """Adds a stream's deltas up to a reply."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[int, dict[str, Any]] = {}
        self._usage: Json | None = None
        self._finish: str | None = None

    def feed(self, data: bytes) -> list[Chunk]:
        if data == b"[DONE]":
            self._finish = self._finish or "stop"
            return []
        try:
            event = json.loads(data)
        except ValueError:
            raise ModelError("The provider sent a broken stream.", "passing") from None
        if event.get("error"):
            raise ModelError(f"The provider reported an error: {event['error']}.", "passing")
        self._usage = event.get("usage") or self._usage
        choice = (event.get("choices") or [{}])[0]
        self._finish = choice.get("finish_reason") or self._finish
        delta, chunks = choice.get("delta") or {}, []
        if thought := delta.get("reasoning_content"):
            self._reasoning.append(thought)
            chunks.append(Chunk(thought, thought=True))
        if text := delta.get("content"):
            self._text.append(text)
            chunks.append(Chunk(text))
        for part in delta.get("tool_calls") or ():
            call = self._calls.setdefault(part.get("index", 0), {"id": "", "name": "", "json": []})
            function = part.get("function") or {}
            call["id"] = part.get("id") or call["id"]
            call["name"] = function.get("name") or call["name"]
            call["json"].append(function.get("arguments") or "")
        return chunks

    def reply(self, endpoint: Endpoint, model: str) -> Reply:
        if self._finish in (None, "error", "aborted", "insufficient_system_resource"):
            raise ModelError("The reply was cut off.", "passing")
        cut = self._finish == "length"
        calls = tuple(
            ToolCall(new_call_id(), call["name"], "".join(call["json"]), call["id"])
            for call in ({} if cut else self._calls).values()
        )
        message = AssistantMessage(model, "".join(self._text), "".join(self._reasoning), calls)
        usage = None
        if counts := self._usage:
            cached = counts.get("prompt_cache_hit_tokens", 0)
            tokens = counts["prompt_tokens"], counts["completion_tokens"]
            usage = Usage(*tokens, cached=cached, window=endpoint.window)
        return Reply(message, "max_tokens" if cut else None, usage)
