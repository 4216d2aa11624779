"""Opening, listing, forking, configuring and ending sessions."""

import json
import sys
from pathlib import Path

import pytest

from harness import call, say
from harness.conformance import (
    GO,
    answered_at,
    begin_slow_turn,
    frames,
    history,
    kinds,
    listed,
    refusal,
    replay,
    told,
)

LINK = {"type": "resource_link", "uri": "file:///a", "name": "a"}


def values(response):
    options = response["configOptions"]
    return {option.get("id") or option["configId"]: option["currentValue"] for option in options}


@pytest.mark.parametrize("method", ["prompt", "resume", "fork", "set_config_option"])
def test_an_unknown_session_is_named_in_the_error(client, method):
    params = {"cwd": str(client.cwd), "prompt": [GO], "configId": "mode", "value": "auto"}
    error = refusal(client, f"session/{method}", sessionId="other", **params)
    assert (error.code, error.data) == (-32002, {"sessionId": "other"})


@pytest.mark.parametrize("method", ["load", "set_mode"])
def test_version_1_names_an_unknown_session_too(v1, method):
    error = refusal(v1, f"session/{method}", sessionId="other", cwd=str(v1.cwd), modeId="auto")
    assert (error.code, error.data) == (-32002, {"sessionId": "other"})


@pytest.mark.parametrize(
    "params",
    [
        {"cwd": None},
        {"cwd": "relative"},
        {"additionalDirectories": ["relative"]},
        {"systemPrompt": {"mode": "_other", "content": [GO]}},
        {"systemPrompt": {"mode": "append", "content": [LINK]}},
    ],
)
def test_a_session_is_not_opened_with_bad_params(shared, client, params):
    session = client.new_session()
    shared.turn(client, session)
    client.request("session/close", sessionId=session)
    params = {"cwd": str(client.cwd), **params}
    assert refusal(client, "session/new", **params).code == -32602
    assert refusal(client, "session/resume", sessionId=session, **params).code == -32602
    assert refusal(client, "session/prompt", sessionId=session, prompt=[GO]).code == -32002


def test_more_folders_and_a_system_prompt_are_taken(shared, client):
    more = {
        "additionalDirectories": [str(shared.user_home)],
        "systemPrompt": {"mode": "append", "content": [{"type": "text", "text": "Rhyme."}]},
    }
    session = client.new_session(**more)
    replay(client, session, **more)
    shared.turn(client, session)
    assert "Rhyme." in shared.model.requests[-1].text


def test_nothing_about_a_new_session_comes_before_its_id(client):
    session = client.new_session()
    assert not any(
        session in json.dumps(f) for f in frames(client)[: answered_at(client, "session/new")]
    )
    assert session != client.new_session()


def test_an_mcp_server_is_started_and_its_secret_is_never_shown(shared, client):
    script = Path(__file__).parents[2] / "servers/mcp_server.py"
    stdio = {
        "type": "stdio",
        "name": "shop",
        "command": sys.executable,
        "args": [str(script)],
    }
    http = {"type": "http", "name": "gone", "url": f"{shared.model.url}/mcp"}
    servers = [
        stdio | {"env": [{"name": "SHOP", "value": "canary-1"}]},
        http | {"headers": [{"name": "X-Key", "value": "canary-2"}]},
    ]
    session = client.new_session(mcpServers=servers[:1])
    assert shared.turn(client, session, call("mcp__shop__add", a=1, b=2)) == ["3"]
    replay(client, session, mcpServers=servers)
    listed(client)
    client.request("session/close", sessionId=session)
    assert "canary" not in json.dumps(frames(client)) + client.stderr()


@pytest.mark.parametrize("transports", [["sse"], ["acp"], ["_other"], ["stdio", "stdio"]])
def test_version_2_refuses_an_unknown_transport_or_a_repeated_name(v2, transports):
    servers = [{"type": each, "name": "a", "command": "/bin/true"} for each in transports]
    assert refusal(v2, "session/new", cwd=str(v2.cwd), mcpServers=servers).code == -32602


def test_a_list_holds_only_the_folder_that_was_asked_for(shared, client):
    shared.turn(client, client.new_session())
    assert {info["cwd"] for info in client.request("session/list")["sessions"]} == {str(client.cwd)}
    assert listed(client, cwd=str(shared.root)) == []


@pytest.mark.parametrize("params", [{"cursor": "_other"}, {"cwd": "relative"}])
def test_a_list_refuses_a_strange_cursor_or_a_relative_folder(client, params):
    assert refusal(client, "session/list", **params).code == -32602


@pytest.mark.parametrize("method", ["session/close", "session/delete"])
def test_ending_a_session_can_be_repeated(client, method):
    session = client.new_session()
    for id in (session, session, "other"):
        assert client.request(method, sessionId=id) == {}


@pytest.mark.parametrize("method", ["session/close", "session/delete"])
def test_ending_a_session_cancels_its_turn_first(shared, client, method):
    session = client.new_session()
    stop_reason = begin_slow_turn(shared, client, session)
    client.request(method, sessionId=session)
    assert stop_reason() == "cancelled"
    listed(client)
    assert not told(client, session, since=answered_at(client, method))


def test_a_prompt_just_before_a_close_is_answered(v2):
    session = v2.new_session()
    prompt = v2.start("session/prompt", sessionId=session, prompt=[GO])
    v2.request("session/close", sessionId=session)
    assert prompt.result(20)["messageId"]


def test_a_deleted_session_is_gone(shared, client):
    session = client.new_session()
    shared.turn(client, session)
    assert session in listed(client)
    client.request("session/delete", sessionId=session)
    assert session not in listed(client)
    error = refusal(client, "session/resume", sessionId=session, cwd=str(client.cwd))
    assert (error.code, error.data) == (-32002, {"sessionId": session})


def test_a_session_can_be_forked_before_its_first_prompt(shared, client):
    session = client.new_session()
    chosen = values(client.choose(session, "mode", "read-only"))
    fork = client.request("session/fork", sessionId=session, cwd=str(client.cwd))
    assert fork["sessionId"] != session and values(fork) == chosen
    assert client.prompt(fork["sessionId"], "Go") == "end_turn"


def test_a_closed_session_can_be_forked(shared, client):
    session = client.new_session()
    shared.turn(client, session)
    client.request("session/close", sessionId=session)
    params = {"sessionId": session, "cwd": str(client.cwd)}
    assert refusal(client, "session/fork", cursorId="_other", **params).code == -32602
    fork = client.request("session/fork", **params)
    assert fork["sessionId"] != session and values(fork)


def test_each_picker_has_distinct_values_with_the_current_one_among_them(client):
    for option in client.request("session/new", cwd=str(client.cwd))["configOptions"]:
        offered = [choice["value"] for choice in option["options"]]
        assert option["type"] == "select" and option["currentValue"] in offered
        assert len(set(offered)) == len(offered)


def test_a_choice_is_announced_and_then_answered_with_every_option(client):
    opened = client.request("session/new", cwd=str(client.cwd))
    changed = client.choose(opened["sessionId"], "mode", "auto")
    assert values(changed) == values(opened) | {"mode": "auto"}
    assert values(client.updates("config_option_update")[-1]) == values(changed)


@pytest.mark.parametrize(
    "choice", [{"configId": "_other"}, {"value": "_other"}, {"type": "boolean", "value": True}]
)
def test_a_bad_choice_is_refused(client, choice):
    params = {"sessionId": client.new_session(), "configId": "mode", "value": "auto", **choice}
    assert refusal(client, "session/set_config_option", **params).code == -32602
    assert not client.updates("config_option_update")


def test_version_2_refuses_an_unknown_type_of_value(v2):
    params = {"sessionId": v2.new_session(), "configId": "mode", "value": "auto", "type": "_other"}
    assert refusal(v2, "session/set_config_option", **params).code == -32602


def test_version_1_also_has_modes(v1):
    opened = v1.request("session/new", cwd=str(v1.cwd))
    session, modes = opened["sessionId"], opened["modes"]
    assert modes["currentModeId"] in [mode["id"] for mode in modes["availableModes"]]
    assert refusal(v1, "session/set_mode", sessionId=session, modeId="_other").code == -32602
    v1.request("session/set_mode", sessionId=session, modeId="auto")
    assert v1.updates("current_mode_update")[-1]["currentModeId"] == "auto"


def test_commands_have_distinct_names_without_spaces(v2):
    commands = v2.request("session/new", cwd=str(v2.cwd))["availableCommands"]
    names = [command["name"] for command in commands]
    assert len(set(" ".join(names).split())) == len(names) > 0
    assert {command["type"] for command in commands} == {"command"}


def test_a_replay_ends_before_its_response(shared, client):
    session = client.new_session()
    shared.turn(client, session)
    start = replay(client, session)
    end = len(client.received)
    listed(client)
    assert history(client, session, start) and not history(client, session, end)


def test_resuming_replays_nothing_unless_asked(shared, client):
    opened = client.request("session/new", cwd=str(client.cwd))
    session = opened["sessionId"]
    shared.turn(client, session)
    start = len(client.received)
    assert client.reopen(session, "session/resume").keys() == opened.keys() - {"sessionId"}
    assert not history(client, session, start)
    assert "replay_complete" not in kinds(client, session)


@pytest.mark.parametrize("turns", [0, 1])
def test_a_replay_is_followed_by_the_present_state(shared, v2, turns):
    session = v2.new_session()
    for _ in range(turns):
        shared.turn(v2, session)
    *past, complete, info, state = kinds(v2, session, replay(v2, session))
    assert (complete, info, state) == ("replay_complete", "session_info_update", "state_update")
    assert not {"replay_complete", "state_update", "notice"} & set(past)


def test_a_replay_does_not_double_what_the_client_still_holds(shared, v2):
    session = v2.new_session()
    shared.model.script(call("bash", command="echo once"), say("Once.", reasoning="Hm."))
    v2.prompt(session, "Go")
    before = v2.panel(session)
    replay(v2, session)
    assert v2.panel(session) == before


@pytest.mark.parametrize("cursor", [{"type": "_other"}, "start", {}, {"type": 5}])
def test_a_bad_cursor_replays_nothing(v2, cursor):
    session = v2.new_session()
    params = {"sessionId": session, "cwd": str(v2.cwd), "replayFrom": cursor}
    assert refusal(v2, "session/resume", **params).code == -32602
    assert not told(v2, session)
