"""The connection survives whatever is written to it, and carries nothing but protocol."""

import json

import pytest

from harness import AgentError, Reply, call, say, wait_for
from harness.model import chat_frame


def test_a_bad_line_fails_alone(world):
    editor, session = world.open()
    lines = {
        b"not JSON": -32700,
        b'{"id": \xff}': -32700,
        b"[" * 100_000: -32700,
        b"[1, 2]": -32600,
        b'{"id": {}, "method": "initialize"}': -32600,
        b"x" * (65 * 2**20): -32600,
    }
    for line in (*lines, b"", b"\r"):
        editor.write(line)
    world.turn(editor, session)
    errors = [frame["error"] for _, frame in editor.received if "error" in frame]
    assert [error["code"] for error in errors] == list(lines.values())
    assert "over 64 MB" in errors[-1]["message"]
    assert "over 64 MB" in editor.stderr()
    last = json.loads((world.home / "diagnostics.log").read_text().splitlines()[-1])
    assert (last["level"], last["event"]) == ("warning", errors[-1]["message"])


def test_a_bad_request_gets_the_right_code(world):
    editor, session = world.open()
    for code, method, params in [
        (-32601, "no/such", {}),
        (-32602, "session/prompt", {"sessionId": session, "prompt": 7}),
        (-32602, "session/prompt", {"sessionId": session, "prompt": [{"type": "text"}]}),
        (-32602, "session/prompt", {"sessionId": session, "prompt": [{"resource": {"uri": "a"}}]}),
        (-32602, "session/list", {"cwd": "/a\0"}),
        (
            -32602,
            "session/set_config_option",
            {"sessionId": session, "configId": "preset", "value": ""},
        ),
        (-32002, "session/load", {"sessionId": "", "cwd": str(world.workspace)}),
        (-32002, "session/prompt", {"sessionId": "other", "prompt": []}),
        (-32002, "session/load", {"sessionId": "../*", "cwd": str(world.workspace)}),
    ]:
        with pytest.raises(AgentError) as refusal:
            editor.request(method, **params)
        assert refusal.value.code == code
    assert editor.request("session/new", cwd=str(world.workspace), mcpServers=None)["sessionId"]


def test_what_a_plugin_or_its_child_prints_goes_to_stderr(world):
    source = "import os\nprint('noise one')\ndef apply(ctx):\n    os.system('echo noise two; cat')"
    world.plugin("chatty", source)
    editor, session = world.open()
    world.turn(editor, session)
    assert not editor.noise
    assert "noise one" in editor.stderr() and "noise two" in editor.stderr()


def test_large_and_odd_text_passes_both_ways(world):
    editor, session = world.open()
    world.model.script(say("a\u2028b", " \ud83d"))
    assert editor.prompt(session, "x" * 1_000_000 + "\udc00") == "end_turn"
    assert world.model.requests[0].history[-1]["content"] == "x" * 1_000_000 + "?"
    assert editor.text() == "a\u2028b ?"

    huge = {"index": 0, "id": "c", "function": {"name": "read", "arguments": '{"limit": 1e999}'}}
    frames = [chat_frame({"tool_calls": [huge]}, "tool_calls"), b"data: [DONE]\n\n"]
    world.model.script(Reply(raw=frames))
    editor.prompt(session, "Go")
    assert editor.cards()[0]["rawInput"] == {"limit": None}  # `Infinity` is not JSON


def test_without_a_key_the_editor_is_told_what_to_set(world):
    del world.env["DEEPSEEK_API_KEY"]
    with pytest.raises(AgentError, match="DEEPSEEK_API_KEY") as refusal:
        world.open()
    assert refusal.value.code == -32000


def test_an_editor_that_stops_reading_holds_the_stream_back(world):
    world.plugin(
        "flood",
        """
from dsh_acp.seams.events import ToolOutput
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Tools
needs = (Tools, Session)
def apply(ctx):
    @ctx[Tools].add(ctx, kind="execute")
    async def flood(call: Call) -> Intent:
        async def run():
            for _ in range(200):
                await ctx[Session].stream(ToolOutput(call.id, "x" * 50_000))
            return "flooded"
        return Intent("flood", run, command=Command("flood", ctx[Session].cwd))
""",
    )
    editor, session = world.open(_meta={"terminal_output": True})
    logged_while_deaf = []

    def answer_and_stop_reading(_):
        [id] = [frame["id"] for _, frame in editor.received if "method" in frame and "id" in frame]
        editor.send(id=id, result={"outcome": {"outcome": "selected", "optionId": "allow_once"}})
        assert wait_for(lambda: world.log_file(session).stat().st_size > 200_000)
        wait_for(lambda: world.log_file(session).stat().st_size > 2_000_000, 0.5)
        logged_while_deaf.append(world.log_file(session).stat().st_size)

    editor.answer = answer_and_stop_reading
    assert world.turn(editor, session, call("flood")) == ["flooded"]
    assert logged_while_deaf[0] < 2_000_000
    assert len(editor.cards()[0]["terminal"]) >= 10_000_000
