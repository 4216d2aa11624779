"""Single providers' ways of writing and reading, without a process."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.messages import (
    AssistantMessage,
    Prefix,
    Request,
    Text,
    ToolCall,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from dsh_acp.seams.providers import Endpoint, Provider
from dsh_acp.seams.wire import Counts
from dsh_plugins.llm.providers.built_in import PROVIDERS
from dsh_plugins.llm.providers.errors import refusal
from dsh_plugins.llm.wires.chat import Chat, ChatReader
from dsh_plugins.llm.wires.messages import MessagesReader
from dsh_plugins.llm.wires.responses import Responses, ResponsesReader
from harness import Reply, say

HELLO = UserMessage((Text("Hello"),))


def endpoint(model="model"):
    return Endpoint("any", model, Provider(), "", "")


def sent(wire, *messages, tools=()):
    return json.loads(wire.body(Request(f"any/{wire.model}", Prefix("", tools), messages)))


def read(reader, *events):
    for event in events:
        reader.feed(event)
    return reader.message("any/model")


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def test_mistrals_thinking_is_read_and_goes_back_as_it_came():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    message = read(ChatReader(), delta(content=[thought]), delta("stop", content="Hi"))
    assert (message.reasoning, message.text) == ("Hmm", "Hi")
    back = sent(Chat(endpoint(), None), HELLO, message)["messages"][1]
    assert back["content"] == [thought, {"type": "text", "text": "Hi"}]


@pytest.mark.parametrize(
    ("reason", "stop"), [("content_filter: RECITATION", "refusal"), ("model_length", "max_tokens")]
)
def test_a_finish_reason_is_known_by_its_words(reason, stop):
    read(reader := ChatReader(), delta(reason))
    assert reader.stop == stop


def test_usage_is_found_where_groq_and_moonshot_put_it():
    usage = {"usage": {"prompt_tokens": 9, "completion_tokens": 2, "cached_tokens": 4}}
    for event in ({"x_groq": usage}, {"choices": [usage]}):
        read(reader := ChatReader(), event)
        assert reader.counts == Counts(9, 2, 4)


def test_a_second_message_start_drops_the_half_made_call():
    def message(id, arguments):
        block = {"type": "tool_use", "id": id, "name": "read"}
        yield {"type": "message_start", "message": {"id": id}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": {"partial_json": arguments}}

    [call] = read(MessagesReader(), *message("a", '{"fi'), *message("b", "{}")).calls
    assert call.arguments == "{}"


def completed(*output):
    return {"type": "response.completed", "response": {"output": list(output)}}


SAID = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi"}]}


def test_an_item_that_was_not_streamed_is_still_read():
    assert read(ResponsesReader(), completed(SAID)).text == "Hi"


def test_plain_reasoning_goes_back_over_responses():
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm"}]}
    message = read(ResponsesReader(), completed(thought, SAID))
    assert sent(Responses(endpoint(), None), HELLO, message)["input"][1:] == [thought, SAID]


def test_an_empty_required_is_left_out():
    tool = ToolSpec("list", "List", {"type": "object", "properties": {}, "required": []})
    [offered] = sent(Chat(endpoint(), None), HELLO, tools=(tool,))["tools"]
    assert offered["function"]["parameters"] == {"type": "object", "properties": {}}


@given(st.lists(st.sampled_from(["user", "reminder", "call", "answer", "nothing"])), st.booleans())
def test_a_template_that_wants_turns_gets_turns_and_every_word(kinds, known_by_name):
    wire = Chat(endpoint("Devstral-Small" if known_by_name else "model"), None)
    if not known_by_name:
        assert wire.adapt(ModelError("Conversation roles must alternate", status=500))
    messages = [HELLO]
    for number, kind in enumerate(kinds):
        words = (Text(f"<{number}>"),)
        awaits_reply = not isinstance(messages[-1], AssistantMessage)
        if kind in ("user", "reminder"):
            messages.append(UserMessage(words, "" if kind == "user" else "date"))
        elif kind == "call" and awaits_reply:
            messages.append(AssistantMessage("any/m", calls=(ToolCall(f"c{number}", "t", "{}"),)))
            messages.append(ToolMessage(f"c{number}", words))
        elif awaits_reply:
            messages.append(AssistantMessage("any/m", "Done" if kind == "answer" else ""))
        history = sent(wire, *messages)["messages"]
        roles = [m["role"] for m in history if m["role"] != "tool" and "tool_calls" not in m]
        assert all(one != next for one, next in pairwise(roles))
        parts = [part for message in messages for part in getattr(message, "content", ())]
        assert all(part.text in json.dumps(history) for part in parts)


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"message": "Quota", "details": [{"retryDelay": "45s"}]}}], 45),
        ("Please retry in 45.8s.", 45.8),
        ("Please try again in 2m3.5s.", 123.5),
        ("Please try again in 20ms.", 0.02),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    assert refusal(endpoint(), body, 429).retry_after == seconds


def test_vllms_other_overflow_gives_its_window():
    error = refusal(endpoint(), "the model's context length is only 8192 tokens", 400)
    assert (error.kind, error.window) == ("overflow", 8192)


def test_a_missing_jinja_flag_is_not_retried():
    error = refusal(endpoint(), "tools param requires --jinja flag", 500)
    assert error.kind == "final" and "Start llama-server with --jinja" in str(error)


def test_an_emoji_in_two_chunks_is_shown_and_logged_whole(world, strict):
    editor, session = world.open()
    strict.script(say("a\ud83d", "\ude00b", pause=0.05))
    editor.prompt(session, "Go")
    assert editor.text() == world.log(session, "assistant/message")[0]["message"]["text"] == "a😀b"


def test_an_unverified_organisation_goes_without_summaries(world, strict):
    editor, session = world.open("--model", "openai/gpt-6.2-sol")
    said = "Your organization must be verified to generate reasoning summaries."
    strict.script(Reply(status=400, error=said))
    assert editor.prompt(session, "One") == editor.prompt(session, "Two") == "end_turn"
    assert ["reasoning" in request.body for request in strict.requests] == [True, False, False]


def test_an_error_line_gives_its_reason(world, strict):
    editor, session = world.open()
    world.turn(editor, session, Reply(raw=[b'error: {"code": 500, "message": "No slot"}\n\n']))
    assert "reported an error: No slot" in editor.text()


def test_a_missing_vllm_flag_is_named():
    said = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    assert "Start vLLM with" in str(refusal(endpoint(), said, 400))


def test_a_plans_403_does_not_ask_for_another_sign_in():
    plan = Endpoint("chatgpt", "any", PROVIDERS["chatgpt"], "", "")
    assert "plan or region" in str(refusal(plan, "Country not supported", 403))
    assert "Sign in again" in str(refusal(plan, "Token expired", 401))


@pytest.mark.parametrize("provider", ["mistral", "xai", "openai"])
def test_a_thread_has_a_cache_key_of_its_own(world, provider):
    name = provider.upper()
    world.env |= {f"{name}_API_KEY": "sk-made-up", f"{name}_BASE_URL": world.model.url}
    price = "price = { input = 1, cached = 1, output = 1 }"  # which spares it a look-up
    world.configure(f"[providers.{provider}]\ncontext_window = 1_000_000\n{price}")
    editor, session = world.open("--model", f"{provider}/any")
    for thread in (session, session, editor.new_session()):
        world.turn(editor, thread)
    first, second, other = (request.body["prompt_cache_key"] for request in world.model.requests)
    assert first == second != other


def test_a_gateway_that_refuses_the_requests_cache_mark_gets_it_on_the_last_block(world, strict):
    editor, session = world.open("--model", "anthropic/claude-sonnet-5-5")
    refused = Reply(status=400, error="cache_control: Extra inputs are not permitted")
    world.turn(editor, session, refused, Reply(calls=[("read", {"file_path": "a.txt"})]))
    for request in strict.requests[1:]:
        assert "cache_control" not in request.body and request.text.count("cache_control") == 1
        assert request.history[-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}
