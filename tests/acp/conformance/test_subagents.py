"""Subagents as sessions of their own."""

import pytest

from harness import call, say, wait_for
from harness.conformance import SLOW, begin_turn, frames, kinds, listed, refusal, replay, told

DELEGATE = call("subagent", description="Look", prompt="Look around")


def finished_child(world, client):
    session = client.new_session()
    world.turn(client, session, DELEGATE, say("Nothing here."))
    return session, client.updates("subagent_update")[0]["sessionId"]


def running_child(world, client):
    session = client.new_session()
    world.model.script(DELEGATE, SLOW)
    stop_reason = begin_turn(client, session)
    assert wait_for(lambda: "word" in client.text())
    return session, client.updates("subagent_update")[0]["sessionId"], stop_reason


def is_announced_first(client, session, child, since=0):
    first = next(frame for frame in frames(client)[since:] if child in str(frame))["params"]
    return (first["sessionId"], first["update"]["sessionUpdate"]) == (session, "subagent_update")


def test_a_child_is_announced_first_live_and_in_a_replay(shared, client):
    session, child = finished_child(shared, client)
    assert child != session and is_announced_first(client, session, child)
    assert is_announced_first(client, session, child, since=replay(client, session))


def test_a_child_is_given_its_task_by_its_parent_and_not_by_the_user(shared, client):
    session, child = finished_child(shared, client)
    replay(client, session)
    tasks = [
        update for update in told(client, child) if "Look around" in str(update.get("content"))
    ]
    senders = [(task["sessionUpdate"], task.get("senderSessionId")) for task in tasks]
    assert senders == [("session_message", session)] * 2


def test_a_child_is_not_listed(shared, client):
    session, child = finished_child(shared, client)
    assert session in listed(client) and child not in listed(client)


def test_a_child_cannot_be_treated_as_a_session_of_the_user(shared, client):
    _, child = finished_child(shared, client)
    for method in ("resume", "fork", "prompt", "delete", "close"):
        params = {"sessionId": child, "cwd": str(client.cwd), "prompt": []}
        assert refusal(client, f"session/{method}", **params).code == -32602
    assert shared.log_file(child).exists()


def test_cancelling_a_child_leaves_its_parent_at_work(shared, client):
    _, child, stop_reason = running_child(shared, client)
    client.cancel(child)
    assert stop_reason() == "end_turn"
    states = [update["state"] for update in client.updates("subagent_update")]
    assert states == [{"state": "running"}, {"state": "idle", "stopReason": "cancelled"}]


def test_cancelling_a_parent_stops_its_child_in_both_their_streams(shared, v2):
    session, child, stop_reason = running_child(shared, v2)
    v2.cancel(session)
    assert stop_reason() == v2.ending(child, 0)["stopReason"] == "cancelled"
    states = []
    for params in v2.calls("session/update"):
        update = params["update"]
        if update["sessionUpdate"] == "subagent_update":
            states.append(("mirror", update["state"]["state"]))
        elif update["sessionUpdate"] == "state_update" and params["sessionId"] == child:
            states.append(("own", update["state"]))
    assert states == [
        ("mirror", "running"),
        ("own", "running"),
        ("own", "idle"),
        ("mirror", "idle"),
    ]


@pytest.mark.parametrize(
    "ending", ["session/cancel", "session/close", "tool_call/cancel", "terminal/cancel"]
)
def test_a_question_from_a_child_is_withdrawn(shared, v2, ending):
    session = v2.new_session()
    v2.answer = lambda _: None
    shared.model.script(DELEGATE, call("bash", command="touch held"))
    stop_reason = begin_turn(v2, session)
    assert wait_for(v2.questions)
    child = v2.updates("subagent_update")[0]["sessionId"]
    card = v2.calls_shown(child)[0]["toolCallId"]
    target = session if ending.startswith("session/") else child
    v2.send(method=ending, params={"sessionId": target, "toolCallId": card, "terminalId": card})
    stop_reason()
    assert len(v2.calls("$/cancel_request")) == 1


def test_the_replay_of_a_child_ends_too(shared, v2):
    session, child = finished_child(shared, v2)
    *past, last = kinds(v2, child, replay(v2, session))
    assert last == "replay_complete" and not {"replay_complete", "state_update"} & set(past)


def test_a_running_child_is_announced_again_on_resuming(shared, v2):
    session, _, stop_reason = running_child(shared, v2)
    v2.resume(session)
    assert len(v2.updates("subagent_update")) == 2
    v2.cancel(session)
    assert stop_reason() == "cancelled"
