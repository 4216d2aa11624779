"""The language in which a small model acts: one JSON object for each reply.

{"thought": "…", "name": "read", "arguments": {"file_path": "app.py"}}

The one exception is the reply after a draft has begun, which is a file in a code block.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import structs

from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import block
from dsh_acp.seams.messages import (
    AssistantMessage,
    Message,
    Part,
    Prefix,
    Request,
    Text,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from dsh_plugins.agent.small import ANSWER, EDITING, QUESTION, TASK, NextReply, is_draft

MAX_THOUGHT_CHARACTERS = 300

# What a small model is told of the built-in tools, and the parameters that it may use.
_SHORT = {
    "read": ("Show a file.", ("file_path", "offset")),
    "grep": ("Find text in all files.", ("pattern",)),
    "edit": (
        "Change a file. In a long one, old_string is replaced by new_string.",
        ("file_path", "old_string", "new_string"),
    ),
    "write": ("Create a new file.", ("file_path", "content")),
    "bash": ("Run a shell command.", ("command",)),
}
_LEFT_OUT = ("glob", "apply_patch", "draft")
_ANSWERING = ToolSpec(
    ANSWER,
    "Finish, and tell the user the answer or what you changed.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)

_EXAMPLES = r"""
Examples, for a project with the file geo.py:
```
UNIT = "cm"

def area(w, h):
    return w * h
```
User: What unit do we measure in?
{"thought": "Question: geo.py sets UNIT to cm.", "name": "answer", "arguments": {"text": "In cm: see UNIT in geo.py."}}
User: Could you add a perimeter function?
{"thought": "Task: it belongs in geo.py.", "name": "edit", "arguments": {"file_path": "geo.py"}}
User: Reply with only the whole updated file, in one code block and with no JSON.
```
UNIT = "cm"

def area(w, h):
    return w * h

def perimeter(w, h):
    return 2 * (w + h)
```
User: Changed geo.py.
{"thought": "Done.", "name": "answer", "arguments": {"text": "Added perimeter to geo.py."}}"""  # noqa: E501


def shortened(tools: Iterable[ToolSpec]) -> Iterator[ToolSpec]:
    """The tools as a small model is offered them. A plugin's tool stays as it is."""
    for tool in tools:
        if tool.name in _SHORT:
            description, kept = _SHORT[tool.name]
            properties = {name: tool.parameters["properties"][name] for name in kept}
            yield ToolSpec(tool.name, description, tool.parameters | {"properties": properties})
        elif tool.name not in _LEFT_OUT:
            yield tool


def instructions(tools: Sequence[ToolSpec]) -> str:
    """The part of the system prompt that teaches the language."""
    lines = [
        "Reply with one JSON object on one line:",
        '{"thought": "a few words", "name": "TOOL", "arguments": {...}}',
        f"Begin your first thought with {QUESTION} if the user only wants to know something, or "
        f"with {TASK} if they want something done or report a fault.",
        "",
        "Tools:",
    ]
    for tool in (*tools, _ANSWERING):
        required = ["file_path"] if tool.name in EDITING else tool.parameters.get("required", ())
        parameters = ", ".join(required)
        lines.append(f"- {tool.name}({parameters}): {tool.description}")
    return "\n".join([*lines, _EXAMPLES])


def schema(tools: Sequence[ToolSpec], reply: NextReply) -> Json:
    allowed = [
        _action(tool, variant, _thought(tool.name, reply))
        for tool in (*tools, _ANSWERING)
        if tool.name not in reply.withheld
        for variant in reply.narrowed.get(tool.name, [{}])
    ]
    return {"anyOf": allowed or [_action(_ANSWERING, {}, _thought(ANSWER, NextReply()))]}


def _thought(tool: str, reply: NextReply) -> Json:
    if not reply.is_first:
        return {"type": "string", "maxLength": MAX_THOUGHT_CHARACTERS}
    if tool in EDITING or ANSWER in reply.withheld:
        opening = TASK
    else:
        opening = QUESTION if tool == ANSWER else f"({TASK}|{QUESTION})"
    words = rf'[^"\\\n]{{1,{MAX_THOUGHT_CHARACTERS - len(QUESTION)}}}'
    return {"type": "string", "pattern": f"^{opening}{words}$"}


def _action(tool: ToolSpec, variant: Json, thought: Json) -> Json:
    parameters = {"properties": variant, "required": list(variant)} if variant else {}
    properties = {
        "thought": thought,
        "name": {"const": tool.name},
        "arguments": tool.parameters | parameters | {"additionalProperties": False},
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def drafted_file(messages: Sequence[Message]) -> str:
    """The file that the reply to these messages is to hold, if the model has begun a draft."""
    for message in reversed(messages):
        match message:
            case AssistantMessage(calls=[call]) if is_draft(call.name, given := arguments_of(call)):
                return str(given["file_path"])
            case UserMessage(source=source) if source:
                continue
            case ToolMessage(failed=False):
                continue
        break
    return ""


def arguments_of(call: ToolCall) -> Json:
    """A call's arguments, or {} if a model wrote something other than a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments), dict):
            return arguments
    return {}


def as_plain_chat(request: Request) -> Request:
    """The conversation with calls as the model writes them, and results as the user's words."""
    messages: list[Message] = []
    since_a_reply: list[Message] = []
    for message in request.messages:
        if isinstance(message, AssistantMessage):
            written = _as_written(message)
            if drafted_file(since_a_reply) and message.calls:
                written = block(str(arguments_of(message.calls[0]).get("content", "")))
            messages.append(AssistantMessage(message.model, written))
            since_a_reply = [message]
            continue
        since_a_reply.append(message)
        content = message.content
        if isinstance(message, ToolMessage) and message.failed:
            content = _joined((Text("Error:"),), content, " ")
        if messages and isinstance(before := messages[-1], UserMessage):
            messages[-1] = UserMessage(_joined(before.content, content, "\n\n"))
        else:
            messages.append(UserMessage(content))
    return structs.replace(request, prefix=Prefix(request.prefix.system), messages=tuple(messages))


def _as_written(message: AssistantMessage) -> str:
    thought = _quoted(message.reasoning[:MAX_THOUGHT_CHARACTERS])
    actions = [(call.name, call.arguments) for call in message.calls]
    actions = actions or [(ANSWER, f'{{"text": {_quoted(message.text)}}}')]
    return "\n".join(
        f'{{"thought": {thought}, "name": {_quoted(name)}, "arguments": {arguments}}}'
        for name, arguments in actions
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _joined(first: tuple[Part, ...], second: tuple[Part, ...], gap: str) -> tuple[Part, ...]:
    match first[-1:], second[:1]:
        case [Text(end)], [Text(start)]:
            return (*first[:-1], Text(f"{end}{gap}{start}"), *second[1:])
    return (*first, *second)
