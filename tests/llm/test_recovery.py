"""What the user sees and can do when a request goes wrong, or costs too much."""

import pytest

from harness import AgentError, Reply, call, say, wait_for
from harness.model import chat_frame
from harness.strict import MODELS

DOLLAR_A_REQUEST = "[providers.deepseek]\nprice = { input = 1000, cached = 0, output = 0 }"
LOOK = call("glob", pattern="*")


def test_retry_sends_the_same_request_again(world):
    editor, session = world.open()
    world.model.script(Reply(status=402), say("Paid."))
    with pytest.raises(AgentError, match="Add credit"):
        editor.prompt(session, "Go")
    assert editor.prompt(session, "/retry") == "end_turn"
    failed, again = world.model.requests
    assert failed.body == again.body
    editor.prompt(session, "/retry")
    assert "nothing to retry" in editor.text() and len(world.model.requests) == 2


def test_an_empty_reply_is_tried_once_more_and_then_named(world, strict):
    editor, session = world.open()
    strict.script(say(), say())
    assert editor.prompt(session, "Go") == "end_turn"
    assert len(strict.requests) == 2 and "without an answer" in editor.text()


@pytest.mark.parametrize(
    "fault",
    [
        Reply(raw=[chat_frame({}, "function_call_filter: MALFORMED_FUNCTION_CALL")]),
        Reply(status=400, error={"error": {"code": "tool_use_failed", "message": "No `path`"}}),
    ],
)
def test_the_model_is_told_of_a_call_that_the_provider_refused(world, strict, fault):
    editor, session = world.open()
    world.turn(editor, session, fault)
    assert "Your tool call was refused" in strict.requests[-1].history[-1]["content"]


def test_a_silent_server_is_pointed_out_while_it_is_awaited(world):
    world.configure("[providers.deepseek]\nidle_seconds = 4")
    editor, session = world.open()
    world.model.script(Reply(raw=[chat_frame({"content": "Late"}, "stop")], pause=2.5))
    assert editor.prompt(session, "Go") == "end_turn"
    assert "Nothing has come from deepseek for 2 s" in editor.text()
    assert editor.text().endswith("Late") and len(world.model.requests) == 1


def test_the_fallback_model_takes_over_when_retries_are_spent(world, strict):
    fallback = world.write(world.root / "patch.toml", f'fallback_model = "{MODELS["messages"]}"')
    editor, session = world.open("--patch", str(fallback))
    strict.script(*[Reply(status=503)] * 6, say("From the fallback."))
    assert editor.prompt(session, "Go") == "end_turn"
    assert strict.requests[-1].body["model"] == "claude-sonnet-5-5"
    assert "the fallback model" in editor.text()
    shown = editor.updates("config_option_update")[-1]["configOptions"]
    assert MODELS["messages"] in [option["currentValue"] for option in shown]


def test_a_fallback_that_cannot_be_used_hides_no_error(world):
    world.configure('fallback_model = "nobody/any"')
    editor, session = world.open()
    world.model.script(Reply(status=402))
    with pytest.raises(AgentError, match=r"Add credit.*`fallback_model` cannot be used"):
        editor.prompt(session, "Go")


def test_the_cap_stops_between_steps_and_can_be_raised(world):
    world.configure(f"max_cost = 1.5\n{DOLLAR_A_REQUEST}")
    editor, session = world.open()
    world.model.script(LOOK, LOOK, say("Finished."))
    assert editor.prompt(session, "Go") == "max_turn_requests"
    assert "has cost $2.00, and its cap is $1.5" in editor.text()
    assert [card["status"] for card in editor.cards()] == ["completed"] * 2
    editor.prompt(session, "/budget $5")
    assert editor.prompt(session, "/retry") == "end_turn"
    assert editor.text().endswith("Finished.")


def test_a_stopped_request_is_not_free_and_the_cap_holds_side_requests(world):
    world.configure(f"max_cost = 1.5\n{DOLLAR_A_REQUEST}")
    editor, session = world.open()
    world.model.script(say("One."), say(*["word "] * 1000, pause=0.02))
    editor.prompt(session, "Go")
    turn = editor.start_prompt(session, "Go on")
    assert wait_for(lambda: "word" in editor.text())
    editor.cancel(session)
    turn.result(30)
    for command in ("/budget", "/btw why?", "/compact"):
        editor.prompt(session, command)
    assert "$1.0000, without the requests of unknown cost" in editor.text()
    assert editor.text().count("has cost about $2.00, and its cap is $1.5") >= 2
    assert len(world.model.requests) == 2


def test_the_cap_holds_a_subagent(world):
    world.configure(f"max_cost = 2.5\n{DOLLAR_A_REQUEST}")
    editor, session = world.open()
    world.model.script(call("subagent", description="Look", prompt="Look"), *[LOOK] * 9)
    assert editor.prompt(session, "Go") == "max_turn_requests"
    assert len(world.model.requests) == 3


def test_a_run_has_a_cap_of_its_own(world):
    world.configure(DOLLAR_A_REQUEST)
    world.model.script(LOOK, say("Finished."))
    stopped = world.run("run", "--max-cost", "1", "Go")
    assert stopped.returncode == 6 and "its cap is $1" in stopped.stdout + stopped.stderr
    assert "Finished." in world.run("run", "--continue", "--max-cost", "1", "/retry").stdout


def test_a_cap_that_cannot_be_counted_stops_the_turn(world):
    world.configure('max_cost = 9\nmodel = "deepseek/of-no-known-price"')
    editor, session = world.open()
    world.model.script(LOOK)
    assert editor.prompt(session, "Go") == "max_turn_requests"
    assert "the cap cannot be kept" in editor.text()


def test_a_total_that_leaves_requests_out_says_so_once(world):
    world.env["VLLM_BASE_URL"] = world.model.url
    editor, session = world.open()
    world.turn(editor, session)
    editor.choose(session, "model", "vllm/scripted")
    world.turn(editor, session, LOOK)
    assert editor.text().count("leaves out requests whose price is not known") == 1


def test_doctor_proves_a_tool_call_and_its_follow_up(world, strict):
    world.env["DSH_ACP_MODEL"] = MODELS["messages"]
    strict.script(
        Reply(calls=[("look_up", {"word": "doctor"})], reasoning="I will look."),
        lambda request: say(request.history[-1]["content"][0]["content"][0]["text"], cached=5000),
    )
    said = world.run("doctor").stdout
    for line in ("ok   tool use", "ok   reasoning: shown", "ok   usage", "ok   caching"):
        assert line in said
    assert "warn tool use" in world.run("doctor").stdout


def test_a_reply_without_usage_does_not_slip_past_the_cap(world):
    world.configure("max_cost = 9")
    editor, session = world.open()
    made = {"index": 0, "id": "a", "function": {"name": "glob", "arguments": '{"pattern": "*"}'}}
    world.model.script(LOOK, Reply(raw=[chat_frame({"tool_calls": [made]}, "tool_calls")]))
    assert editor.prompt(session, "Go") == "max_turn_requests"
    editor.prompt(session, "/budget")
    assert "without the requests of unknown cost" in editor.text()
