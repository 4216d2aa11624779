"""MCP servers that misbehave, restarting them, and their tools in plan mode."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

import anyio
import pytest
from mcp.types import jsonrpc_message_adapter

from dsh_plugins.servers.mcp.repair import Repairer
from harness import alive, call, wait_for


def connect(world, *arguments, config='mode = "full-access"'):
    script = str(Path(__file__).with_name("mcp_faulty.py"))
    entry = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([script, *arguments])}"
    world.configure(f"{config}\n[mcp.odd]\n{entry}")
    editor, session = world.open()
    assert wait_for(lambda: editor.prompt(session, "/mcp") and "`odd` has" in editor.text(), 60)
    return (
        editor,
        lambda *names: world.turn(editor, session, *(call(f"mcp__odd__{n}") for n in names)),
        session,
    )


def test_a_faulty_answer_gives_its_text_or_an_error_at_once(world):
    editor, use, _ = connect(world)
    *texts, null, torn, huge = use("emoji", "latin", "noise", "null", "torn", "huge")
    assert texts == ["a?", "caf\ufffd", "ok"]
    assert "not valid JSON-RPC" in null and "not valid JSON-RPC" in torn
    assert len(huge) < 60_000 and "bytes left out" in huge
    assert "for an invalid definition: `invalid`" in editor.text()


@pytest.mark.parametrize("habit", ["chatty", "fails_again"])
def test_a_server_that_always_announces_changes_keeps_its_tools_and_is_asked_ever_less(
    world, habit
):
    _, use, _ = connect(world, habit)
    assert wait_for(lambda: int(use("listings")[0]) >= 4)
    assert int(use("listings")[0]) < 12


def test_restart_replaces_a_running_server(world):
    editor, use, session = connect(world)
    pids = use("pid")
    for command in ("/mcp restart", "/mcp restart ODD"):
        editor.prompt(session, command)
        assert not alive(int(pids[-1]))
        pids += use("pid")
    assert len(set(map(int, pids))) == 3


@pytest.mark.parametrize("has_rule", [True, False])
def test_plan_mode_reads_a_ticket_but_never_runs_another_tool_unasked(world, has_rule):
    rule = '[permissions.allow]\neffects = ["the MCP tool mcp__odd__*"]' if has_rule else ""
    editor, use, _ = connect(world, config=f'mode = "plan"\n{rule}')
    ticket, other = use("ticket", "noise")
    asked = [question["toolCall"]["title"] for question in editor.questions()]
    assert ticket == "Fix it"
    if has_rule:
        assert (asked, other) == (["odd: noise"], "ok")
    else:
        assert asked == ["odd: ticket"] and other.startswith("Refused: in plan mode")


@pytest.mark.parametrize(
    ("result", "expected"), [(r'{"text":"a\ud83d"}', "a?"), ("null", "not valid JSON-RPC")]
)
def test_what_an_event_stream_could_not_parse_reaches_its_request(result, expected):
    async def received():
        sending, incoming = anyio.create_memory_object_stream(1)
        with sending, incoming:
            with pytest.raises(ValueError) as error:  # which the SDK's transport passes on
                jsonrpc_message_adapter.validate_json(
                    f'{{"jsonrpc":"2.0","id":7,"result":{result}}}'
                )
            sending.send_nowait(error.value)
            async with Repairer().around(nullcontext((incoming, None))) as (fixed, _):
                return (await fixed.receive()).message

    message = anyio.run(received)
    assert message.id == 7 and expected in str(message)
