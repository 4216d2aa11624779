"""Other ACP agents as subagents. Each is the real program, on a scripted model of its own."""

import json
import os
import re
import socket
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

from harness import Model, alive, call, say, wait_for
from harness.world import COMMAND, KEY

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def other_model(world):
    model = world.enter_context(Model())
    world.callback(model.shutdown)
    return model


def add_agent(world, name, command, env, more=""):
    variables = "".join(f"env.{key} = {json.dumps(value)}\n" for key, value in env.items())
    world.configure(f"[agents.{name}]\ncommand = {json.dumps(command)}\n{variables}{more}")


def delegate(agent, **more):
    return call("subagent", description="Help", prompt="Make the file", agent=agent, **more)


def names(pid, folder):
    with suppress(OSError):
        return bytes(folder) in Path(f"/proc/{pid}/cmdline").read_bytes()
    return False


def test_a_second_dsh_acp_works_asks_and_stops(world, other_model, sleeper, git):
    env = {"DSH_ACP_HOME": str(world.root / "other"), "DEEPSEEK_BASE_URL": other_model.url}
    add_agent(world, "twin", COMMAND, env, 'pass_env = ["DEEPSEEK_API_KEY"]\ndescription = "Fast"')
    editor, session = world.open()
    editor.answer = lambda q: "reject_once" if "no" in q["toolCall"]["title"] else "allow_once"
    other_model.script(
        call("write", file_path="made", content="by the twin"),
        call("bash", command="touch no"),
        call("read", file_path="made"),
        say("I made ", "it."),
    )
    assert world.turn(editor, session, delegate("twin")) == ["I made it."]
    assert "- twin: Fast" in world.model.requests[0].text
    assert KEY in str(other_model.requests[0].headers)
    assert os.listdir(world.workspace) == ["made"]
    launch, write, _ = editor.questions()
    assert "with no sandbox" in json.dumps(launch) and "by the twin" in json.dumps(write)
    assert [(card["title"], card["status"]) for card in editor.cards()] == [
        ("Subagent: Help", "completed"),
        ("Run twin: Help", "completed"),
        ("Create made", "completed"),
        ("touch no", "failed"),
    ]
    assert "Read made\n" in [output["text"] for output in world.log(session, "tool/output")]

    git(world.workspace, "init", "-q")
    other_model.script(call("write", file_path="apart", content="x\n"), say("Done."))
    [answer] = world.turn(editor, session, delegate("twin", isolation="worktree"))
    assert "+++ b/apart" in answer and not (world.workspace / "apart").exists()

    command, count = sleeper
    editor.answer, ours = lambda _: "allow_once", set(editor.family())
    world.model.script(delegate("twin"))
    other_model.script(call("bash", command=command))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: count() == 2)
    # Our own snapshots keep a git waiting.
    theirs = {pid for pid in set(editor.family()) - ours if not names(pid, world.home)}
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert wait_for(lambda: count() == 0 and not any(map(alive, theirs)))
    logs = (world.root / "other").glob("sessions/*/*.jsonl")
    assert any('"reason":"cancelled"' in log.read_text().replace(" ", "") for log in logs)


def test_an_agent_that_cannot_work_is_a_tool_error(world, other_model):
    add_agent(world, "missing", ["no-such-agent"], {})
    add_agent(world, "broken", ["sh", "-c", "echo No licence >&2"], {})
    env = {"DSH_ACP_HOME": str(world.root / "other"), "DEEPSEEK_BASE_URL": other_model.url}
    add_agent(world, "keyless", COMMAND, env)
    editor, session = world.open()
    missing, broken, keyless, forked = world.turn(
        editor,
        session,
        *map(delegate, ["missing", "broken", "keyless"]),
        delegate("broken", fork=True),
    )
    assert "No such file or directory: no-such-agent" in missing and "No licence" in broken
    assert "`pass_env`" in keyless and "cannot be given this conversation" in forked
    editor.choose(session, "mode", "read-only")
    assert "Refused" in world.turn(editor, session, delegate("broken"))[0]


@pytest.mark.peers
@pytest.mark.parametrize("name", ["opencode", "claude", "codex", "dsh"])
def test_a_real_peer_completes_a_task(world, other_model, name, monkeypatch):
    interfaces = [interface for _, interface in socket.if_nameindex()]
    assert interfaces == ["lo"], "Peers call home, so run this under benchmarks/loopback-only."
    monkeypatch.syspath_prepend(BENCHMARKS)
    peer = import_module("agents").prepare(name, other_model.url, world.root / "peer")
    add_agent(world, name, peer.command, peer.env)
    editor, session = world.open()
    other_model.script(peer.shell("echo by the peer | tee made"), say("I made it."))
    [answer] = world.turn(editor, session, delegate(name))
    assert answer == "I made it." and (world.workspace / "made").read_text() == "by the peer\n"
    assert {card["status"] for card in editor.cards()} == {"completed"}
    assert any(re.search("tee made|bash", o["text"]) for o in world.log(session, "tool/output"))
