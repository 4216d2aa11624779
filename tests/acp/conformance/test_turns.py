"""Prompts, tool calls, permissions and cancelling."""

import io
import json
from base64 import b64encode
from pathlib import Path

import pytest
from PIL import Image

from harness import call, say, wait_for
from harness.conformance import (
    GO,
    answered_at,
    begin_slow_turn,
    begin_turn,
    frames,
    history,
    kinds,
    listed,
    refusal,
    replay,
)


def png():
    file = io.BytesIO()
    Image.new("RGB", (1, 1)).save(file, "PNG")
    return b64encode(file.getvalue()).decode()


def held_question(world, client, session, command="touch held"):
    """Begins a turn, and gives its permission request, which is left unanswered."""
    client.answer = lambda _: None
    world.model.script(call("bash", command=command))
    stop_reason = begin_turn(client, session)
    assert wait_for(client.questions)
    [request] = (f for f in frames(client) if f.get("method") == "session/request_permission")
    return request, stop_reason


@pytest.mark.parametrize(
    "block",
    [
        {"type": "resource_link", "uri": "file:///a.txt", "name": "a.txt"},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "a"}},
        {"type": "resource", "resource": {"uri": "file:///a.bin", "blob": "AA=="}},
        {"type": "image", "mimeType": "image/png", "data": png()},
    ],
)
def test_each_advertised_block_is_taken(client, block):
    assert begin_turn(client, client.new_session(), block)() == "end_turn"


@pytest.mark.parametrize("meta", [{"traceparent": "00-1-2-01"}, "no object"])
def test_a_prompt_may_carry_meta(client, meta):
    assert begin_turn(client, client.new_session(), _meta=meta)() == "end_turn"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "_other"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
        {"type": "skill", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///a.txt"}},
    ],
)
def test_a_refused_prompt_leaves_no_trace_and_its_key_unused(v2, block):
    session = v2.new_session()
    params = {"sessionId": session, "prompt": [GO, block], "idempotencyKey": "k"}
    assert refusal(v2, "session/prompt", **params).code == -32602
    assert not kinds(v2, session)
    assert begin_turn(v2, session, idempotencyKey="k")() == "end_turn"


def test_a_key_counts_once_in_each_session_and_is_never_shown(v2):
    for session in (v2.new_session(), v2.new_session()):
        first = v2.submit(session, "Go", idempotencyKey="canary")
        assert v2.submit(session, "Other words", idempotencyKey="canary") == first
        v2.ending(session, 0)
        assert kinds(v2, session).count("user_message") == 1
    replay(v2, session)
    listed(v2)
    assert "canary" not in json.dumps(frames(v2))


def test_a_prompt_during_a_turn_is_a_message_of_its_own(shared, v2):
    session = v2.new_session()
    stop_reason = begin_slow_turn(shared, v2, session)
    second = v2.submit(session, "More")
    v2.cancel(session)
    assert stop_reason() == "cancelled"
    first, last = (update["messageId"] for update in v2.updates("user_message"))
    assert first != last == second


def test_nothing_follows_a_cancelled_turn(shared, client):
    session = client.new_session()
    stop_reason = begin_slow_turn(shared, client, session)
    client.cancel(session)
    assert stop_reason() == "cancelled"
    end = max(place for place, frame in enumerate(frames(client)) if "stopReason" in str(frame))
    assert not wait_for(lambda: history(client, session, end), 0.2)


def test_a_withdrawn_prompt_gets_one_response(shared, v1):
    stop_reason = begin_slow_turn(shared, v1, v1.new_session())
    id = max(v1.methods)
    v1.send(method="$/cancel_request", params={"requestId": id})
    assert stop_reason() == "cancelled"
    listed(v1)
    assert [frame.get("id") for frame in frames(v1)].count(id) == 1


@pytest.mark.parametrize(
    "outcome",
    [
        {"outcome": "selected", "optionId": "reject_once"},
        {"outcome": "selected", "optionId": "never offered"},
        {"outcome": "cancelled"},
        {"outcome": "_other"},
    ],
)
def test_only_an_approval_runs_a_call(shared, client, outcome):
    request, stop_reason = held_question(shared, client, client.new_session())
    options = [option["optionId"] for option in request["params"]["options"]]
    assert len(set(options)) == len(options)
    client.send(id=request["id"], result={"outcome": outcome})
    assert stop_reason() in ("end_turn", "cancelled")
    assert "completed" not in [
        update.get("status") for update in client.updates("tool_call_update")
    ]
    assert not (shared.workspace / "held").exists()


def test_cancelling_withdraws_an_open_question(shared, v2):
    session = v2.new_session()
    request, stop_reason = held_question(shared, v2, session)
    v2.cancel(session)
    assert stop_reason() == "cancelled"
    assert v2.calls("$/cancel_request") == [{"requestId": request["id"]}]
    assert v2.calls_shown(session)[0]["status"] == "cancelled"


def test_closing_withdraws_an_open_question(shared, v2):
    session = v2.new_session()
    request, _ = held_question(shared, v2, session)
    v2.request("session/close", sessionId=session)
    before = frames(v2)[: answered_at(v2, "session/close")]
    assert {"requestId": request["id"]} in [frame.get("params") for frame in before]


@pytest.mark.parametrize("what", ["tool_call", "terminal"])
def test_a_call_says_when_it_can_be_stopped(shared, v2, what):
    session = v2.new_session()
    _, stop_reason = held_question(shared, v2, session)

    def capabilities():
        shown = v2.calls_shown(session) + v2.shown(session, "terminal_update")
        return [entry.get("capabilities") for entry in shown]

    id = v2.calls_shown(session)[0]["toolCallId"]
    ids = {"sessionId": session, "toolCallId": id, "terminalId": id}
    unknown = ids | {"toolCallId": "_other", "terminalId": "_other"}
    assert capabilities() == [{"cancel": {}}] * 2
    assert refusal(v2, f"{what}/cancel", **unknown).code == -32602
    v2.request(f"{what}/cancel", **ids)
    assert stop_reason() == "end_turn"
    assert capabilities() == [None] * 2
    assert refusal(v2, f"{what}/cancel", **ids).code == -32602


def work(world, client, name):
    """A turn with a plan, an edit, a command and a notice, and then its replay."""
    session = client.new_session()
    world.model.script(
        say("A false ", "start", cut_after=2),
        call("todo_write", todos=[{"content": "Write", "status": "in_progress"}]),
        call("write", file_path=name, content="a\n"),
        call("bash", command=f"cat {name}"),
    )
    assert client.prompt(session, "Go") == "end_turn"
    return session


def test_a_plain_client_is_sent_only_what_every_client_knows(world):
    editor = world.launch()
    session = work(world, editor, "a.txt")
    world.turn(editor, session, call("subagent", description="Look", prompt="Look"), say("No."))
    world.turn(editor, session, prompt="Say more. " * 2000)
    world.turn(editor, session)
    editor.prompt(session, "/compact")
    replay(editor, session)
    methods = {frame["method"] for frame in frames(editor) if "method" in frame}
    assert methods == {"session/update", "session/request_permission"}
    assert "session" not in [item["type"] for card in editor.cards() for item in card["content"]]
    assert set(kinds(editor, session)) <= {
        *("user_message_chunk", "agent_message_chunk", "tool_call", "tool_call_update", "plan"),
        *("available_commands_update", "current_mode_update"),
        *("session_info_update", "usage_update"),
    }


def test_version_1_names_files_by_absolute_paths(shared, v1):
    work(shared, v1, "one.txt")
    [card] = (card for card in v1.cards() if card["kind"] == "edit")
    paths = [card["locations"][0]["path"], card["content"][0]["path"]]
    assert paths == [str(shared.workspace / "one.txt")] * 2


def test_version_2_names_files_by_absolute_paths(shared, v2):
    session = work(shared, v2, "two.txt")
    [diff] = (c["content"][0] for c in v2.calls_shown(session) if c["kind"] == "edit")
    path = shared.workspace / "two.txt"
    assert diff["changes"] == [{"operation": "add", "path": str(path)}]
    assert diff["patch"]["text"].startswith("diff --git ")
    assert f"--- /dev/null\n+++ {path}\n" in diff["patch"]["text"]
    assert Path(v2.updates("terminal_update")[0]["cwd"]) == shared.workspace


def test_a_call_begins_with_a_title_and_only_moves_forward(shared, v2):
    session = work(shared, v2, "three.txt")
    for card in v2.calls_shown(session):
        updates = [u for u in v2.sent(session) if u.get("toolCallId") == card["toolCallId"]]
        assert updates[0]["title"]
        statuses = [update["status"] for update in updates if "status" in update]
        assert statuses == ["pending", "in_progress", "completed"]
    assert "exitStatus" in [update for update in v2.sent(session) if "terminalId" in update][-1]
