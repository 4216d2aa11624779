"""Faults that pass are retried, those that can be repaired are, and the rest say what to do."""

import pytest

from dsh_acp.seams.providers import Endpoint, Provider
from dsh_plugins.llm.providers.errors import refusal
from harness import AgentError, Reply, call, say, wait_for
from harness.model import WIRES, chat_frame, frame
from harness.strict import CHECKS, MODELS
from harness.world import KEY

ENDPOINT = Endpoint("any", "model", Provider(), "", KEY)
IN_STREAM = {
    "chat": [
        frame({"error": {"code": 502, "message": "upstream"}}),
        chat_frame({}, "error"),
        chat_frame({}, "insufficient_system_resource"),
    ],
    "messages": [
        frame({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})
    ],
    "responses": [
        frame({"type": "error", "code": "server_error", "message": "Oops"}),
        frame({"type": "response.failed", "response": {"error": {"code": "server_error"}}}),
    ],
}


def test_passing_faults_are_retried_and_the_model_never_sees_them(world, strict):
    editor, session = world.open()
    half = Reply(["half "] * 20, call("write", file_path="new.txt", content="x").calls)
    for (wire, model), route in zip(MODELS.items(), CHECKS, strict=True):
        editor.choose(session, "model", model)
        frames = list(WIRES[route](half))
        for fault in [
            Reply(status=500),
            Reply(status=529),
            Reply(status=429, retry_after="0.01"),
            Reply(raw=frames, cut_after=10),
            Reply(raw=frames[:-2]),
            Reply(raw=[b"data: {broken\n\n"]),
            Reply(raw=[b"data: [1]\n\n"]),
            *(Reply(raw=[*frames[:-2], error]) for error in IN_STREAM[wire]),
        ]:
            seen = len(editor.text())
            strict.script(fault, say("the answer"))
            assert editor.prompt(session, "Go") == "end_turn"
            assert editor.text()[seen:].count("the answer") == 1
            assert "Trying again" in editor.text()[seen:]
            assert "half" not in strict.requests[-1].text
    assert not editor.cards()


def test_silence_waiting_and_giving_up(world, strict):
    world.configure("[providers.deepseek]\nidle_seconds = 1")
    editor, session = world.open()
    strict.script(Reply(raw=[b": keep-alive\n\n"] * 3000, pause=0.02))
    assert editor.prompt(session, "Go") == "end_turn"
    assert "silent for 1 s" in editor.text()

    strict.script(Reply(status=429, retry_after="200"))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: "Trying again in 200.0 s (1 of 5)" in editor.text())
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"

    strict.script(*[Reply(status=503, error="still down")] * 6)
    with pytest.raises(AgentError, match="still down"):
        editor.prompt(session, "Go")


def test_lasting_faults_fail_at_once_and_keep_the_key_secret(world, strict):
    editor, session = world.open()
    nested = {"error": {"message": "Provider error", "metadata": {"raw": "the real cause"}}}
    no_quota = {"error": {"code": "insufficient_quota", "message": "Quota"}}
    for reply, expected in [
        (Reply(status=401, error=f"Bad key {KEY}"), r"Bad key \[key\].*dsh-acp login"),
        (Reply(status=402, error="Insufficient Balance"), "Insufficient Balance.*Add credit"),
        (Reply(status=429, error=no_quota), "Add credit"),
        (Reply(status=429, retry_after="7200"), "in 120 minutes"),
        (Reply(status=400, error="Model Not Exist"), "Not Exist.*model's name"),
        (Reply(status=400, error=nested), "the real cause"),
        (Reply(raw=[frame({"error": {"code": 401, "message": KEY}})]), r"\[key\]"),
    ]:
        before = len(strict.requests)
        strict.script(reply)
        with pytest.raises(AgentError, match=expected):
            editor.prompt(session, "Go")
        assert len(strict.requests) == before + 1
    world.turn(editor, session)
    assert KEY not in world.log_file(session).read_text() + editor.stderr() + str(editor.received)


def test_a_refused_image_or_signature_is_taken_out(world, strict, show):
    editor = world.launch()
    for model in MODELS.values():
        editor.choose(session := editor.new_session(), "model", model)
        strict.script(Reply(status=400, error="image dimensions exceed 8000 pixels"))
        assert show(editor, session)["stopReason"] == "end_turn"
        assert ["iVBOR" in request.text for request in strict.requests[-2:]] == [True, False]
    for model, error in [
        (MODELS["messages"], "bound to a different conversation"),
        (MODELS["responses"], "invalid_encrypted_content"),
    ]:
        editor.choose(session, "model", model)
        strict.script(say("Hello", reasoning="signed thought"), Reply(status=400, error=error))
        assert editor.prompt(session, "One") == editor.prompt(session, "Two") == "end_turn"
        assert ["signed thought" in r.text for r in strict.requests[-2:]] == [True, False]
    strict.script(*[Reply(status=400, error=error)] * 2)
    with pytest.raises(AgentError, match=error):
        editor.prompt(session, "Three")


def test_a_repeated_failure_is_pointed_out_and_steps_are_limited(world, strict):
    world.configure("[plugins.step-limit]\nmax_steps = 5")
    editor, session = world.open()
    strict.script(*[call("read", file_path="missing.txt")] * 5)
    assert editor.prompt(session, "Go") == "max_turn_requests"
    told = ["failed the same way 3 times" in request.text for request in strict.requests]
    assert told == [False, False, False, True, True]
    world.turn(editor, session)


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (400, "This model's maximum context length is 131072 tokens", "overflow"),
        (400, "prompt is too long: 9 tokens > 8 maximum", "overflow"),
        (413, "request_too_large", "overflow"),
        (None, {"type": "error", "code": "context_length_exceeded"}, "overflow"),
        (400, "exceeds the maximum allowed input length", "overflow"),
        (400, "The input token count (9) exceeds the maximum", "overflow"),
        (400, "the request exceeds the available context size", "overflow"),
        (400, "tokens to keep is greater than the context length", "overflow"),
        (400, "is loaded with context length of only 4096", "overflow"),
        (500, "no user query found in messages", "overflow"),
        (429, "Too many tokens: prompt is too long for your rate", "transient"),
        (500, "image input is not supported", "image"),
        (502, "<html><img src='image.png'>", "transient"),
    ],
)
def test_errors_are_sorted_by_their_cure(status, text, kind):
    assert refusal(ENDPOINT, text, status).kind == kind
