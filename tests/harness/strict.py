"""A scripted server that refuses what the vendors' servers are documented or reported to refuse."""

import hashlib
import json
import re
from dataclasses import replace

from harness.model import Model, Reply

MODELS = {
    "chat": "deepseek/deepseek-flash",
    "messages": "anthropic/claude-sonnet-5-5",
    "responses": "openai/gpt-6.2-sol",
}
BYTES_PER_TOKEN = 3  # denser than the agent's own estimate


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def signature(body, messages):
    before = [body.get("system"), body.get("tools"), messages]
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def check_chat(body):
    waiting, seen = [], set()
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a tool message answers no call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages")
        require(message["content"] or message.get("tool_calls"), "empty message")
        if message["role"] == "assistant" and "deepseek" in body["model"] and "tools" in body:
            require("reasoning_content" in message, "reasoning_content must be passed back")
        if body["model"] == "deepseek-v4-pro":
            require(isinstance(message["content"], str), "unknown variant `image_url`")
        for call in message.get("tool_calls", ()):
            require(0 < len(call["id"]) <= 40 and call["id"] not in seen, "bad call id")
            require(isinstance(json.loads(call["function"]["arguments"]), dict), "bad arguments")
            waiting.append(call["id"])
            seen.add(call["id"])
    require(not waiting, "tool_calls must be followed by tool messages")


def check_messages(body):
    messages, waiting, seen = body["messages"], [], set()
    require(messages[0]["role"] == messages[-1]["role"] == "user", "must begin and end with user")
    for number, message in enumerate(messages):
        blocks = message["content"]
        require(blocks, "empty content")
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(answered == waiting, "each tool_use needs a tool_result in the next message")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for id in waiting:
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", id) and id not in seen, "bad tool_use id")
            seen.add(id)
        require(blocks[-1]["type"] != "thinking", "the final block cannot be thinking")
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "blank text block")
            if block["type"] == "thinking":
                valid = block["signature"] == signature(body, messages[:number])
                require(valid, "thinking block is bound to a different conversation")


def check_responses(body):
    require(body["store"] is False, "this server stores nothing")
    items, waiting, seen = body["input"], [], set()
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        match item.get("type"):
            case "reasoning":
                require("summary" in item, "missing summary")
                require("encrypted_content" in item, "Items are not persisted")
                require(item["encrypted_content"] == body["model"], "invalid_encrypted_content")
                require("id" in after, "reasoning without its required following item")
            case "function_call":
                id = item["call_id"]
                require(0 < len(id) <= 64 and id not in seen, "bad call_id")
                require("id" not in item or before.get("type") != "function_call_output", "order")
                waiting.append(id)
                seen.add(id)
            case "function_call_output":
                require(item["call_id"] in waiting, "no tool call found for this output")
                waiting.remove(item["call_id"])
            case _:
                require(item["content"] and not waiting, "empty message, or an unanswered call")
    require(not waiting, "no tool output found for a call")


CHECKS = {"completions": check_chat, "messages": check_messages, "responses": check_responses}
OVERFLOWS = {
    "completions": "This model's maximum context length is {window} tokens",
    "messages": "prompt is too long: {tokens} tokens > {window} maximum",
    "responses": "Your input exceeds the context window of this model",
}


class StrictModel(Model):
    def __init__(self):
        super().__init__()
        self.window = 10**6
        self.refusals = []
        self.overflows = 0

    def next_reply(self, request):
        wire, body = request.path.split("?")[0].rsplit("/", 1)[-1], request.body
        try:
            CHECKS[wire](body)
        except (Refused, ValueError) as refused:
            self.refusals.append(f"{wire}: {refused}")
            return Reply(status=400, error=str(refused))
        if (tokens := request.prompt_bytes // BYTES_PER_TOKEN) > self.window:
            self.overflows += 1
            return Reply(
                status=400, error=OVERFLOWS[wire].format(tokens=tokens, window=self.window)
            )
        signed = signature(body, request.history) if wire == "messages" else body["model"]
        return replace(super().next_reply(request), tokens=tokens, signature=signed)
