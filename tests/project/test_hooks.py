"""Hooks in Claude Code's format."""

import json
import shlex

import pytest

from harness import call, need_sandbox, say


def hook(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def answer(**fields):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"


def own_hooks(world, **events):
    world.write(world.user_home / ".claude/settings.json", json.dumps({"hooks": events}))


RECORD = 'cat >> "$CLAUDE_PROJECT_DIR/seen"'
NO_SECRETS = hook("grep -q password && { echo No secrets >&2; exit 2; }; echo HINT")
NO_COMMANDS = hook("echo Not that >&2; exit 2", "Bash")
WRITE = call("write", file_path="a", content="1")
DELEGATE = call("subagent", description="Look", prompt="Look around")


def project_hooks(world, **events):
    world.write(".claude/settings.json", "\ufeff" + json.dumps({"hooks": events}))


def open_trusting(world, **events):
    project_hooks(world, **events)
    editor, session = world.open()
    editor.prompt(session, "/trust")
    return editor, session


def recorded(world):
    """What the one hook that ran was given."""
    return json.loads((world.workspace / "seen").read_text())


def test_a_workspaces_hooks_wait_for_trust(world, told):
    project_hooks(world, SessionStart=[hook(f"{RECORD}; echo MAIN")], UserPromptSubmit=[NO_SECRETS])
    editor, session = world.open()
    world.turn(editor, session)
    assert "HINT" not in told() and not (world.workspace / "seen").exists()
    editor.prompt(session, "/trust")
    world.turn(editor, session)
    assert "HINT" in told() and "MAIN" in told()


def test_hooks_that_changed_since_the_trust_do_not_run(world):
    editor, session = open_trusting(world, PreToolUse=[hook("true")])
    project_hooks(world, PreToolUse=[hook("touch changed")])
    world.turn(editor, session, call("bash", command="ls"))
    assert not (world.workspace / "changed").exists()


def test_a_start_hook_is_told_where_the_log_is(world):
    editor, session = open_trusting(world, SessionStart=[hook(RECORD)])
    world.turn(editor, session)
    given = recorded(world)
    assert (given["source"], given["transcript_path"]) == ("startup", str(world.log_file(session)))


def test_a_start_hooks_words_outlast_a_load_and_a_compaction(
    world, told, looks_the_same_after_a_load
):
    editor, session = open_trusting(
        world,
        SessionStart=[hook("echo BRANCH-MAIN")],
        UserPromptSubmit=[NO_SECRETS],
        PreToolUse=[NO_COMMANDS],
    )
    editor.prompt(session, "My password is x")
    world.turn(editor, session, WRITE, call("bash", command="ls"))
    editor = looks_the_same_after_a_load(editor, session)
    editor.prompt(session, "/compact")
    world.turn(editor, session)
    assert world.log(session, "prefix/reset") and "BRANCH-MAIN" in told()


@pytest.mark.parametrize("prompt", ["My password is x", "/goal Change my password"])
def test_a_blocked_prompt_never_reaches_the_model(world, told, prompt):
    editor, session = open_trusting(world, UserPromptSubmit=[NO_SECRETS])
    assert editor.prompt(session, prompt) == "end_turn"
    assert not world.model.requests and "blocked this prompt. No secrets" in editor.text()
    world.turn(editor, session)
    assert "password" not in told()


def test_a_hook_sees_the_calls_that_it_matches_in_claude_codes_words(world):
    editor, session = open_trusting(world, PreToolUse=[hook(RECORD, "Write|Edit")])
    world.turn(editor, session, WRITE, call("bash", command="ls"))
    given = recorded(world)
    assert given["tool_name"] == "Write"
    assert given["tool_input"] == {"file_path": str(world.workspace / "a"), "content": "1"}


def test_a_hook_refuses_the_calls_of_the_agent_and_of_its_subagents(world):
    editor, session = open_trusting(world, PreToolUse=[NO_COMMANDS])
    assert "Not that" in world.turn(editor, session, call("bash", command="ls"))[0]
    world.turn(editor, session, DELEGATE, call("bash", command="ls"), say("Seen"))
    child = world.model.requests[-2]
    assert "a subagent" in child.text and "Not that" in child.results[-1]


def test_a_complaint_after_a_call_joins_its_result(world):
    complaint = hook("echo Badly formatted >&2; exit 2", "Wri.*")
    editor, session = open_trusting(world, PostToolUse=[complaint])
    assert "Badly formatted" in world.turn(editor, session, WRITE)[0]


def test_a_stop_hook_sends_the_model_back_and_knows_that_it_did(world, told):
    once = hook("grep -q 'active\":true' || { echo Run the tests >&2; exit 2; }")
    world.turn(*open_trusting(world, Stop=[once]))
    assert told().count("Run the tests") == 1


def test_a_hook_runs_when_a_subagent_stops(world):
    world.turn(*open_trusting(world, SubagentStop=[hook(RECORD)]), DELEGATE, say("Seen"))
    assert recorded(world)["hook_event_name"] == "SubagentStop"


def test_an_event_that_is_not_supported_is_named(world):
    editor, session = open_trusting(world, TeammateIdle=[hook("true")])
    world.turn(editor, session)
    assert "not supported: `TeammateIdle`" in editor.text()


def test_a_hook_can_answer_an_ordinary_question_but_loosen_no_rule(world):
    need_sandbox()
    world.configure('[permissions]\ndeny.writes = ["denied"]\nask.writes = ["asked"]')
    own_hooks(
        world,
        PreToolUse=[
            hook(answer(permissionDecision="allow"), "*"),
            hook(answer(permissionDecision="ask", permissionDecisionReason="Sure?"), "Read"),
            hook(answer(updatedInput={"command": "ls -l"}), "Bash", **{"if": "Bash(ls:*)"}),
        ],
    )
    editor, session = world.open()
    editor.answer = lambda _: "reject_once"
    writes = (
        call("write", file_path=n, content="1") for n in ("ok", "denied", "asked", ".mcp.json")
    )
    commands = (call("bash", command=line) for line in ("ls", "ls -l", "echo hi"))
    *_, again, listing, hi = world.turn(
        editor, session, *writes, call("read", file_path="ok"), *commands
    )
    assert [path.name for path in world.workspace.iterdir()] == ["ok"]
    assert len(editor.questions()) == 3 and "Sure?" in str(editor.questions()[-1])
    assert "changed the arguments" in again and " ok" in listing and hi == "hi"
    editor.choose(session, "mode", "plan")
    assert "Refused" in world.turn(editor, session, call("write", file_path="b", content="1"))[0]


def test_a_broken_slow_or_endless_hook_is_named_and_bounded(world):
    own_hooks(
        world,
        UserPromptSubmit=[
            hook("no-such-program", type="Command", timeout=None),
            hook("yes", timeout=0.2),
        ],
        PreToolUse=[hook("true", "(")],
        PostToolUse=[hook("""echo '{"continue": false, "stopReason": "Enough"}'""")],
        Stop=[hook("""echo '{"decision": "block", "reason": "More"}'""")],
    )
    editor, session = world.open()
    world.turn(editor, session)
    assert len(world.model.requests) == 9
    for said in ("status 127", "stopped after 0.2 s", "PreToolUse hooks in", "is the limit"):
        assert said in editor.text()

    world.turn(editor, session, call("glob", pattern="*"))
    assert len(world.model.requests) == 10 and "ended the turn. Enough" in editor.text()
    world.write(world.user_home / ".claude/settings.json", '{"hooks": ')
    editor.prompt(session, "/hooks")
    assert "is skipped: it is not JSON" in editor.text()
