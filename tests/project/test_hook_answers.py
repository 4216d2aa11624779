"""No part of a hook's answer is dropped."""

import json
import shlex

import anyio
import pytest

from dsh_acp.kernel import Plugin
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.session import Session
from dsh_acp.testing import scripted_session
from harness import call, say, wait_for

READ = call("read", file_path="a.txt")
DENY = {"permissionDecision": "deny", "permissionDecisionReason": "Not that"}


def answer(**fields):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"


def open_with(world, event, command, matcher="", **more):
    group = {"matcher": matcher, "hooks": [{"command": command, **more}]}
    world.write(world.home / "hooks.json", json.dumps({event: [group]}))
    world.write("a.txt", "the text")
    return world.open()


@pytest.mark.parametrize("status", [0, 1, 2])
def test_a_refusal_counts_with_any_exit_status(world, status):
    opened = open_with(world, "PreToolUse", f"{answer(**DENY)}; exit {status}")
    assert world.turn(*opened, READ) == ["A hook refused this call. Not that"]


@pytest.mark.parametrize(("status", "more"), [(2, {}), (1, {"onFailure": "block"})])
def test_an_allow_does_not_outweigh_a_status_that_blocks(world, status, more):
    command = f"{answer(permissionDecision='allow')}; exit {status}"
    assert "A hook refused" in world.turn(*open_with(world, "PreToolUse", command, **more), READ)[0]


@pytest.mark.parametrize(
    ("start", "more"), [('{"decision": "block", "reason": "', {}), ("", {"onFailure": "block"})]
)
def test_an_answer_that_is_too_large_blocks(world, start, more):
    command = f"echo '{start}'; yes | head -c 1100000"
    assert "over 1 MB" in world.turn(*open_with(world, "PreToolUse", command, **more), READ)[0]


def test_a_guard_whose_json_is_broken_blocks(world):
    opened = open_with(world, "PreToolUse", """echo '{"decision": block}'""", onFailure="block")
    assert "not valid JSON" in world.turn(*opened, READ)[0]


def test_a_hook_that_hangs_is_shown_and_can_be_stopped(world):
    editor, session = open_with(world, "PreToolUse", "sleep 500")
    world.model.script(READ)
    editor.start_prompt(session, "Go")
    assert wait_for(lambda: "Waiting for the PreToolUse hook `sleep 500`" in editor.text(), 40)
    editor.cancel(session)
    assert wait_for(lambda: world.log(session, "turn/end"))


@pytest.mark.parametrize(
    "output", ["masked", {"content": "masked"}, {"stdout": "masked", "content": "the text"}]
)
def test_a_hook_replaces_a_result(world, output):
    opened = open_with(world, "PostToolUse", answer(updatedToolOutput=output))
    assert world.turn(*opened, READ) == ["masked"]


@pytest.mark.parametrize(("matcher", "runs"), [("explore", True), ("db-agent", False)])
def test_a_subagents_stop_is_matched_by_its_kind(world, matcher, runs):
    opened = open_with(world, "SubagentStop", "cat > seen", matcher)
    delegate = call("subagent", description="Look", prompt="Look", agent="explore")
    world.turn(*opened, delegate, say("Seen"))
    seen = world.workspace / "seen"
    assert seen.exists() == runs
    if runs:
        given = json.loads(seen.read_text())
        assert given["agent_type"] == "explore" and given["agent_id"]


def test_context_from_a_stop_hook_keeps_the_turn_going(world, told):
    once = f"grep -q 'active\":true' || {answer(additionalContext='Run the tests')}"
    world.turn(*open_with(world, "Stop", once))
    assert "Run the tests" in told()


@pytest.mark.anyio
async def test_a_background_hook_wakes_the_model_but_not_for_ever(world, monkeypatch):
    hook = {"command": "echo CI failed >&2; exit 2", "asyncRewake": True}
    settings = {"hooks": {"Stop": [{"hooks": [hook]}]}}
    world.write(world.user_home / ".claude/settings.json", json.dumps(settings))
    monkeypatch.setenv("HOME", str(world.user_home))
    async with scripted_session(world.workspace, Plugin(lambda ctx: None)) as agent:
        await agent.ask("Go")
        reminders = []
        with anyio.fail_after(40):
            while len(reminders) < 9:
                await anyio.sleep(0.05)
                reminders = [r for r in agent.scope[Session].all(Reminder) if r.source == "hooks"]
        assert [reminder.wakes for reminder in reminders] == [True] * 8 + [False]
        assert "CI failed" in str(agent.model.requests[-1])


@pytest.mark.parametrize(
    ("condition", "runs"),
    [("Read(*.txt)", True), ("Read(./a.txt)", True), ("Read(a)", False), ("Edit(*.txt)", False)],
)
def test_an_if_about_a_path_is_a_glob(world, condition, runs):
    opened = open_with(world, "PreToolUse", "exit 2", **{"if": condition})
    assert ("A hook refused" in world.turn(*opened, READ)[0]) == runs


@pytest.mark.parametrize(("event", "condition"), [("PreToolUse", "Bash(ls"), ("Stop", "Bash")])
def test_an_if_that_could_never_match_is_named(world, event, condition):
    editor, session = open_with(world, event, "true", **{"if": condition})
    world.turn(editor, session)
    assert f"not supported: {event} `true` if `{condition}`" in editor.text()
