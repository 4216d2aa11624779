"""Proves a provider for `doctor`, with one small tool call and its follow-up."""

import json
import os
from contextlib import suppress

from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.events import Chunk
from dsh_acp.seams.llm import Llm, Reply
from dsh_acp.seams.messages import (
    Message,
    Prefix,
    Request,
    Text,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)

CACHEABLE_TOKENS = 4500
"""Providers cache no shorter prompt than 1,024 to 4,096 tokens."""

_TOOL = ToolSpec(
    "look_up",
    "Give the code that belongs to a word.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
_TASK = UserMessage((Text("Call look_up with the word `doctor`. Then reply with its code."),))


async def probe(llm: Llm, model: str, thinking: str) -> list[Finding]:
    """Raises what the provider raises."""
    tokens = min(CACHEABLE_TOKENS, (llm.info(model).window or 4 * CACHEABLE_TOKENS) // 4)
    system = "This is a test. Ignore this padding, which tests the cache:" + " pad" * tokens
    prefix, code = Prefix(system, (_TOOL,)), os.urandom(3).hex()

    async def ask(*messages: Message) -> Reply:
        return await llm.complete(Request(model, prefix, messages, thinking), _ignore)

    first = await ask(_TASK)
    results: list[Message] = [ToolMessage(call.id, (Text(code),)) for call in first.message.calls]
    second = await ask(_TASK, first.message, *(results or [UserMessage((Text("Go on."),))]))
    return [
        Finding("model", f"{model} answers"),
        _tool_use(first, second, code),
        _reasoning(first, second),
        _usage(first, second),
        _caching(second),
    ]


async def _ignore(_: Chunk) -> None:
    pass


def _tool_use(first: Reply, second: Reply, code: str) -> Finding:
    fix = "Pick a model that is trained for tools. Start llama.cpp with --jinja."
    if not first.message.calls:
        return Finding("tool use", "the model did not call the tool that it was told to", fix)
    if not _is_well_formed(first.message.calls[0]):
        return Finding("tool use", "the model's call did not fit the tool", fix)
    if code not in second.message.text.lower():
        return Finding("tool use", "the model made the call, but did not use its result", fix)
    return Finding("tool use", "the model made the call, and used its result")


def _is_well_formed(call: ToolCall) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        return call.name == _TOOL.name and isinstance(json.loads(call.arguments)["word"], str)
    return False


def _reasoning(first: Reply, second: Reply) -> Finding:
    if first.message.reasoning:
        return Finding("reasoning", "shown, and the follow-up to it was accepted")
    return Finding("reasoning", "shown" if second.message.reasoning else "none was shown")


def _usage(first: Reply, second: Reply) -> Finding:
    if not (first.usage and second.usage):
        fix = "There will be no context meter or cost. See if the server can report usage."
        return Finding("usage", "not reported", fix)
    one, two = first.usage, second.usage
    state = f"{one.input + two.input:,} tokens in, {one.output + two.output:,} out"
    if one.cost is None or two.cost is None:
        state += ", at an unknown price"
    else:
        state += f", for ${one.cost + two.cost:.4f}"
    if two.window is None:
        fix = "Set the provider's `context_window`, so that compaction comes in time."
        return Finding("usage", f"{state}; the window is not known", fix)
    return Finding("usage", f"{state}; the window is {two.window:,}")


def _caching(second: Reply) -> Finding:
    if second.usage and second.usage.cached:
        share = second.usage.cached / second.usage.input
        return Finding("caching", f"{share:.0%} of the follow-up came from the cache")
    fix = (
        "Some caches take a moment: run this again. Without one, each step pays for all its input."
    )
    return Finding("caching", "no hit was reported", fix)
