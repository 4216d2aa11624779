"""Hooks in Claude Code's format."""

import json
import shlex

from harness import call, need_sandbox, say


def hook(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def answer(**fields):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"


def own_hooks(world, **events):
    world.write(world.user_home / ".claude/settings.json", json.dumps({"hooks": events}))


def test_a_workspaces_hooks_need_trust_and_then_run_at_each_point(
    world, told, looks_the_same_after_a_load
):
    record = 'cat >> "$CLAUDE_PROJECT_DIR/seen"'
    events = {
        "SessionStart": [hook(f"{record}; echo BRANCH-MAIN")],
        "UserPromptSubmit": [
            hook("grep -q password && { echo No secrets >&2; exit 2; }; echo HINT")
        ],
        "PreToolUse": [hook(record, "Write|Edit"), hook("echo Not that >&2; exit 2", "Bash")],
        "PostToolUse": [hook("echo Badly formatted >&2; exit 2", "Wri.*")],
        "Stop": [hook("grep -q 'active\":true' || { echo Run the tests >&2; exit 2; }")],
        "SubagentStop": [hook(record)],
        "TeammateIdle": [hook("true")],
    }
    settings = world.write(".claude/settings.json", "\ufeff" + json.dumps({"hooks": events}))
    editor, session = world.open()
    world.turn(editor, session)
    assert "HINT" not in told() and not (world.workspace / "seen").exists()

    editor.prompt(session, "/trust")
    asked = len(world.model.requests)
    assert editor.prompt(session, "My password is x") == "end_turn"
    editor.prompt(session, "/goal Change my password")
    assert len(world.model.requests) == asked and "blocked this prompt. No secrets" in editor.text()

    written, refused = world.turn(
        editor, session, call("write", file_path="a", content="1"), call("bash", command="ls")
    )
    assert "Badly formatted" in written and "Not that" in refused
    assert "BRANCH-MAIN" in told() and "HINT" in told() and "password" not in told()
    assert told().count("Run the tests") == 1 and "not supported: `TeammateIdle`" in editor.text()

    task = call("subagent", description="Look", prompt="Look around")
    world.model.script(task, call("bash", command="ls"), say("Seen"))
    editor.prompt(session, "Delegate")
    assert any("Not that" in r.text and "a subagent" in r.text for r in world.model.requests)
    start, write, stop = map(json.loads, (world.workspace / "seen").read_text().splitlines())
    assert (start["source"], start["transcript_path"]) == ("startup", str(world.log_file(session)))
    assert write["tool_name"] == "Write" and stop["hook_event_name"] == "SubagentStop"
    assert write["tool_input"] == {"file_path": str(world.workspace / "a"), "content": "1"}

    editor = looks_the_same_after_a_load(editor, session)
    editor.prompt(session, "/compact")
    world.turn(editor, session)
    assert "BRANCH-MAIN" in told()
    settings.write_text(json.dumps({"hooks": {"PreToolUse": [hook("touch changed")]}}))
    world.turn(editor, session, call("bash", command="ls"))
    assert not (world.workspace / "changed").exists()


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
