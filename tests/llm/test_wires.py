"""The hosted wires, switching among them, and the growing prefix."""

import copy
import json
from itertools import pairwise, permutations

import pytest

from harness import Reply, call, say
from harness.model import chat_frame
from harness.strict import CHECKS, MODELS, Refused

READ = ("read", {"file_path": "a.txt"})
THOUGHTFUL = Reply(["Let me look."], [READ, READ], reasoning="private thought")


@pytest.mark.parametrize("wire", MODELS)
def test_each_request_is_the_last_one_and_more(world, strict, wire):
    world.env["DSH_ACP_MODEL"] = MODELS[wire]
    editor, session = world.open()
    world.turn(editor, session, THOUGHTFUL)
    editor.choose(session, "mode", "auto")
    world.turn(editor, session, THOUGHTFUL)
    assert editor.updates("agent_thought_chunk")[0]["content"]["text"] == "private thought"
    editor.crash()
    world.forks = False  # forks share a hash seed, and so the order of every set
    world.env["TZ"] = "AAA-23:59"  # where it is already tomorrow
    editor = world.launch()
    editor.reopen(session)
    world.turn(editor, session, THOUGHTFUL)
    for earlier, later in pairwise(strict.requests):
        field = "input" if wire == "responses" else "messages"
        assert later.history[: len(earlier.history)] == earlier.history
        assert later.body | {field: None} == earlier.body | {field: None}
    assert strict.requests[-1].text.count("private thought") == 3
    assert strict.requests[-1].text.count("alpha") == 6
    assert not world.log(session, "prefix/reset")


def test_any_model_takes_over_from_any_other(world, strict, show):
    editor = world.launch()
    for first, second in permutations([*MODELS.values(), "gemini/gemini-flash-latest"], 2):
        session = editor.new_session()
        editor.choose(session, "model", first)
        world.turn(editor, session, THOUGHTFUL)
        show(editor, session)
        editor.choose(session, "model", second)
        world.turn(editor, session)
        assert "private thought" not in strict.requests[-1].text
        assert "Let me look." in strict.requests[-1].text
        assert "iVBOR" in strict.requests[-1].text
        world.turn(editor, session, Reply(calls=[READ], reasoning="other thought"))
        editor.choose(session, "model", first)
        world.turn(editor, session)
        # GPT gets other tools for editing, and a change of tools voids what was signed before it.
        if MODELS["responses"] not in (first, second):
            assert "private thought" in strict.requests[-1].text
    editor.choose(session, "model", "deepseek/deepseek-v4-pro")
    world.turn(editor, session)
    assert "cannot see images" in strict.requests[-1].text


def test_odd_replies_wedge_no_wire(world, strict):
    def raw_call(id, name, arguments):
        made = {"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}
        return Reply(raw=[chat_frame({"tool_calls": [made]}, "tool_calls")])

    editor, session = world.open()
    strict.script(
        raw_call("call|" + "x" * 445, "read", '{"file_path": "a.txt"}'),
        raw_call("same", "no such.tool", '{"broken": '),
        raw_call("same", "read", "[NaN]"),
        raw_call("huge", "read", '{"limit": 1e999}'),
    )
    editor.prompt(session, "Go")
    assert "x" * 41 not in strict.requests[-1].text
    for model in MODELS.values():
        editor.choose(session, "model", model)
        for reply in (say(), say(" \n"), say(reasoning="only a thought")):
            strict.script(reply)
            assert editor.prompt(session, " ") == "end_turn"
    for model in MODELS.values():
        editor.choose(session, "model", model)
        world.turn(editor, session)


def test_a_reply_that_stops_short_runs_no_call(world, strict):
    editor, session = world.open()
    write = call("write", file_path="new.txt", content="x").calls
    for model in MODELS.values():
        editor.choose(session, "model", model)
        for stop in ("max_tokens", "refusal"):
            strict.script(Reply(["Writing"], write, reasoning="Hmm", stop=stop))
            assert editor.prompt(session, "Go") == stop
            world.turn(editor, session)
    assert not editor.cards()


def test_the_thinking_picker_speaks_each_vendors_words(world, strict):
    editor, session = world.open()
    adaptive = {"type": "adaptive", "display": "summarized"}
    for model, depth, expected in [
        ("deepseek/deepseek-flash", "default", {"thinking": None, "reasoning_effort": None}),
        ("deepseek/deepseek-flash", "max", {"reasoning_effort": "max"}),
        ("deepseek/deepseek-flash", "off", {"thinking": {"type": "disabled"}}),
        (MODELS["messages"], None, {"thinking": adaptive, "output_config": None}),
        (MODELS["messages"], "low", {"output_config": {"effort": "low"}}),
        (
            "anthropic/claude-haiku-4-5",
            "low",
            {"thinking": {"type": "enabled", "budget_tokens": 4800}},
        ),
        (MODELS["responses"], "xhigh", {"reasoning": {"summary": "auto", "effort": "xhigh"}}),
        ("openrouter/anthropic/any", "low", {"cache_control": {"type": "ephemeral"}}),
        ("openrouter/openrouter/auto", None, {"cache_control": {"type": "ephemeral"}}),
        ("openrouter/a/b", "high", {"model": "a/b", "reasoning": {"effort": "high"}}),
    ]:
        editor.choose(session, "model", model)
        if depth:
            editor.choose(session, "thinking", depth)
        world.turn(editor, session)
        assert {key: strict.requests[-1].body.get(key) for key in expected} == expected


def test_the_strict_server_refuses_damaged_histories(world, strict):
    def without(body, wanted):
        field = "input" if "input" in body else "messages"
        return body | {field: [item for item in body[field] if wanted not in json.dumps(item)]}

    def replaced(body, old, new):
        return json.loads(json.dumps(copy.deepcopy(body)).replace(old, new))

    editor, bodies = world.launch(), {}
    for wire, model in zip(CHECKS, MODELS.values(), strict=True):
        editor.choose(session := editor.new_session(), "model", model)
        world.turn(editor, session, THOUGHTFUL, prompt="the first prompt")
        bodies[wire] = strict.requests[-1].body
    for wire, body in [
        *((wire, without(body, "alpha")) for wire, body in bodies.items()),
        ("completions", replaced(bodies["completions"], "reasoning_content", "other")),
        ("completions", replaced(bodies["completions"], "call0", "x" * 40)),
        ("messages", replaced(bodies["messages"], "the first prompt", "another")),
        ("messages", replaced(bodies["messages"], "toolu_", "toolu|")),
        ("responses", replaced(bodies["responses"], "encrypted_content", "other")),
    ]:
        with pytest.raises(Refused):
            CHECKS[wire](body)
