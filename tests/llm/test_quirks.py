"""How servers that imitate Chat Completions differ from it."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from dsh_plugins.llm.wires.think_tags import ThinkTags
from harness import Reply, say
from harness.model import chat_frame, frame

FIXTURES = Path(__file__).parent.parent / "fixtures"
A, B = '{"file_path": "a.txt"}', '{"file_path": "b.txt"}'
SIGNED = {"google": {"thought_signature": "abc"}}


def part(arguments="", name=None, **fields):
    return chat_frame(
        {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}
    )


def stream(*frames):
    return Reply(raw=[*frames, chat_frame({}, "stop")])


def first_reply(world, editor, reply, model="llamacpp/any"):
    """What was logged of a reply, how it is sent back, and the session."""
    editor.choose(session := editor.new_session(), "model", model)
    world.model.script(reply)
    assert editor.prompt(session, "Go") == "end_turn"
    world.turn(editor, session)
    sent = next(m for m in world.model.requests[-1].history if m["role"] == "assistant")
    return world.log(session, "assistant/message")[0]["message"], sent, session


def test_calls_are_told_apart(world, strict):
    world.env["LLAMACPP_BASE_URL"] = strict.url
    editor = world.launch()
    for quirk, frames in {
        "no index": [part(A[:5], "read", id="x"), part(A[5:]), part(B, "read", id="y")],
        "no index or id": [part(A, "read"), part(B, "read")],
        "all at index 0": [part(A, "read", id="x", index=0), part(B, "read", id="y", index=0)],
        "interleaved, not from 0": [
            part(A[:5], "read", id="x", index=3),
            part(B[:5], "read", id="y", index=4),
            part(A[5:], index=3),
            part(B[5:], index=4),
        ],
        "empty ids": [
            part(A[:5], "read", id="x", index=0),
            part(A[5:], "", id="", index=0),
            part(B, "read", id="", index=1),
        ],
        "objects": [part(json.loads(A), "read", index=0), part(json.loads(B), "read", index=1)],
    }.items():
        _, sent, _ = first_reply(world, editor, stream(*frames))
        calls = [call["function"] for call in sent["tool_calls"]]
        assert calls == [{"name": "read", "arguments": text} for text in (A, B)], quirk
    first_reply(world, editor, stream(part('{"file_', "read", index=0)))
    assert "JSON" in strict.requests[-1].results[0]


def test_reasoning_and_signatures_go_back_as_they_came(world, strict):
    world.env["LLAMACPP_BASE_URL"] = strict.url
    editor, hello = world.launch(), chat_frame({"content": "Hello"})
    for field in ("reasoning", "reasoning_content"):
        _, sent, _ = first_reply(world, editor, stream(chat_frame({field: "Hmm"}), hello))
        assert sent == {"role": "assistant", "content": "Hello", field: "Hmm"}
    for pieces, expected in [
        (["<thi", "nk>Hmm</th", "ink>\n\nHello"], ("Hmm", "Hello")),
        (["Hmm\n</think>\n\nHello"], ("Hmm\n", "Hello")),
        (["Use <think>", " and\n</think>"], (None, "Use <think> and\n</think>")),
        (["<thi"], (None, "<thi")),
    ]:
        logged, _, _ = first_reply(world, editor, say(*pieces))
        assert (logged.get("reasoning"), logged["text"]) == expected

    detail = {"type": "reasoning.text", "index": 0}
    fragments = [detail | {"text": "H"}, detail | {"text": "mm"}, detail | {"signature": "s"}]
    frames = [chat_frame({"reasoning_details": [fragment]}) for fragment in fragments]
    _, sent, _ = first_reply(world, editor, stream(*frames, hello), "openrouter/any")
    assert sent["reasoning_details"] == [detail | {"text": "Hmm", "signature": "s"}]

    called = part(A, "read", id="x")
    placeholder = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    for frames, expected in [
        ([part(A, "read", id="x", extra_content=SIGNED)], SIGNED),
        ([called, part(extra_content=SIGNED)], SIGNED),
        ([called, chat_frame({"extra_content": SIGNED})], SIGNED),
        ([called], placeholder),
    ]:
        _, sent, _ = first_reply(world, editor, stream(*frames), "gemini/any")
        assert [call["extra_content"] for call in sent["tool_calls"]] == [expected]


def test_framing_endings_and_usage(world, strict):
    world.env |= {"LLAMACPP_BASE_URL": strict.url, "OLLAMA_BASE_URL": strict.url}
    editor, text = world.launch(), "é\u2028\u2029\x85!"
    event = json.dumps({"choices": [{"delta": {"content": text}}]}, ensure_ascii=False)
    data = f": keep-alive\r\n\r\ndata:{event}\r\rdata: [DONE]".encode()
    logged, _, _ = first_reply(world, editor, Reply(raw=[bytes([b]) for b in data], pause=0.001))
    assert logged["text"] == text

    usage = {"prompt_tokens": 7, "completion_tokens": 2, "prompt_cache_hit_tokens": 5, "cost": 0.5}
    frames = [chat_frame({"content": "Hi"}, "SOMETHING_ODD"), frame({"usage": usage})]
    _, _, session = first_reply(world, editor, Reply(raw=frames))
    counted = world.log(session, "request/usage")[0]
    assert counted == {"input": 7, "output": 2, "cached": 5, "cost": 0.5}
    assert "Ollama read" not in editor.text()
    first_reply(world, editor, Reply(raw=frames), "ollama/any")
    assert "Ollama read only 7 of about" in editor.text()

    refused = Reply(status=400, error=[{"error": {"message": 'Unknown name "stream_options"'}}])
    first_reply(world, editor, refused, "gemini/any")
    assert ["stream_options" in r.body for r in strict.requests[-3:]] == [True, False, False]


def test_streams_recorded_from_llama_cpp(world, strict):
    world.env["LLAMACPP_BASE_URL"] = strict.url
    editor = world.launch()
    recorded = (FIXTURES / "llama-cpp-text.sse").read_bytes()
    logged, _, session = first_reply(world, editor, Reply(raw=[recorded]))
    events = [json.loads(line[6:]) for line in recorded.splitlines() if line.startswith(b"data: {")]
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    assert logged["text"] == "".join(delta.get("content") or "" for delta in deltas) != ""
    assert world.log(session, "request/usage")[0] == {"input": 37, "output": 44}

    recorded = (FIXTURES / "llama-cpp-tool-call.sse").read_bytes()
    _, sent, _ = first_reply(world, editor, Reply(raw=[recorded]))
    [made] = sent["tool_calls"]
    assert (made["id"], made["function"]["name"]) == (
        "VL0DAgneOCD6TgngyQks6hA84lDt4zW7",
        "read_file",
    )
    assert list(json.loads(made["function"]["arguments"])) == ["path"]


def test_what_arrives_together_is_shown_together(world):
    editor, session = world.open()
    words = [f"w{number} " for number in range(3000)]
    world.model.script(say(*words))
    editor.prompt(session, "Talk")
    assert editor.text().endswith("".join(words))
    assert len(world.log(session, "assistant/chunk")) < 300


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", " ", "a"])), st.integers(1, 9))
def test_think_tags_read_the_same_however_they_are_split(words, width):
    def read(chunks):
        tags = ThinkTags(pieces := [])
        for chunk in chunks:
            tags.feed(chunk)
        tags.flush()
        return ["".join(text for kind, text in pieces if kind is k) for k in (True, False)]

    text = "".join(words)
    assert read(text[at : at + width] for at in range(0, len(text), width)) == read([text])
