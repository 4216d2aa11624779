"""Our requests against the vendors' own types, and the scripted streams against their readers."""

import types
import typing
from collections.abc import Iterable, Mapping
from importlib import import_module

import pytest
from typing_extensions import get_type_hints, is_typeddict

from harness import Reply
from harness.strict import MODELS

REPLY = Reply(["Let me ", "look."], [("read", {"file_path": "a.txt"})], reasoning="Hmm")
TYPES = {
    "chat": "openai.types.chat.completion_create_params.CompletionCreateParamsStreaming",
    "messages": "anthropic.types.message_create_params.MessageCreateParamsStreaming",
    "responses": "openai.types.responses.response_create_params.ResponseCreateParamsStreaming",
}


def fits(value, kind):
    """Stricter than pydantic, which checks iterables lazily and lets unknown keys pass."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        required = {name for name, f in fields.items() if typing.get_origin(f) is typing.Required}
        if not isinstance(value, dict) or not required <= value.keys():
            return False
        extra = getattr(kind, "__extra_items__", None) is object
        return all(fits(v, fields[k]) if k in fields else extra for k, v in value.items())
    if origin and issubclass(origin, Mapping):
        return isinstance(value, dict)
    if origin and issubclass(origin, Iterable):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(kind, type) and isinstance(value, kind)


@pytest.mark.parametrize("wire", MODELS)
def test_requests_fit_the_official_types(world, strict, show, wire):
    module, _, name = TYPES[wire].rpartition(".")
    official = getattr(import_module(module), name)
    # DeepSeek's reasoning field is its own, so a plain provider stands for Chat Completions.
    world.configure(f'[providers.plain]\nbase_url = "{strict.url}"\nimages = true')
    editor, session = world.open()
    world.turn(editor, session, REPLY)
    strict.requests.clear()
    editor.choose(session, "model", "plain/any" if wire == "chat" else MODELS[wire])
    editor.choose(session, "thinking", "high")
    show(editor, session)
    reasoning = "" if wire == "chat" else "Hmm"
    calls = [*REPLY.calls, ("read", {"file_path": "missing"})]
    world.turn(editor, session, Reply(REPLY.text, calls, reasoning))
    world.turn(editor, session)
    editor.prompt(session, "/compact")
    for request in [*strict.requests, *strict.side_requests]:
        assert fits(request.body, official)
    body = strict.requests[-1].body
    field = "input" if wire == "responses" else "messages"
    assert not fits(body | {field: [body[field][-1] | {"unknown": 1}]}, official)


def test_the_official_clients_read_the_scripted_streams(world):
    url, schema = world.model.url, {"type": "object"}
    openai = import_module("openai").OpenAI(base_url=url, api_key="scripted")
    anthropic = import_module("anthropic").Anthropic(base_url=url[:-3], api_key="scripted")
    asked = [{"role": "user", "content": "Hi"}]
    world.model.script(REPLY, REPLY, REPLY)

    tools = [{"type": "function", "function": {"name": "read", "parameters": schema}}]
    with openai.chat.completions.stream(model="m", messages=asked, tools=tools) as stream:
        message = stream.get_final_completion().choices[0].message
    assert message.content == "Let me look."
    assert message.tool_calls[0].function.arguments == '{"file_path": "a.txt"}'

    tools = [{"name": "read", "input_schema": schema}]
    with anthropic.messages.stream(model="m", max_tokens=9, messages=asked, tools=tools) as stream:
        thinking, text, use = stream.get_final_message().content
    assert (thinking.thinking, thinking.signature) == ("Hmm", REPLY.signature)
    assert (text.text, use.input) == ("Let me look.", {"file_path": "a.txt"})

    tools = [{"type": "function", "name": "read", "parameters": schema, "strict": False}]
    with openai.responses.stream(model="m", input=asked, tools=tools) as stream:
        response = stream.get_final_response()
    assert response.output_text == "Let me look."
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
