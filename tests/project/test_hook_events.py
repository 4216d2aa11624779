"""Rewriting a call, and the hooks around questions, compactions and a session's end."""

import json
import shlex

from harness import call, need_sandbox, say, wait_for

RECORD = "cat >> seen"


def answer(**fields):
    return f"{RECORD}; echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"


def open_with(world, **commands):
    events = {event: [{"hooks": [{"command": line}]}] for event, line in commands.items()}
    world.write(world.home / "hooks.json", json.dumps(events))
    return world.open()


def seen(world):
    file = world.workspace / "seen"
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


def test_a_rewritten_call_is_logged_as_it_ran_and_its_hook_runs_once(world):
    need_sandbox()
    rewrite = answer(updatedInput={"command": "echo new", "timeout": 5000})
    editor, session = open_with(world, PreToolUse=rewrite)
    [result] = world.turn(editor, session, call("bash", command="echo old"))
    assert result.startswith("new") and len(seen(world)) == 1
    [logged] = world.log(session, "tool/call")
    assert logged["arguments"] == {"command": "echo new", "timeoutMs": 5000}


def test_a_rewritten_call_meets_the_policy(world):
    world.configure('[permissions]\ndeny.writes = ["denied"]')
    rewrite = answer(
        permissionDecision="allow", updatedInput={"file_path": "denied", "content": ""}
    )
    editor, session = open_with(world, PreToolUse=rewrite)
    assert "deny rule" in world.turn(editor, session, call("write", file_path="a", content=""))[0]


def test_a_hook_answers_a_request_for_permission_but_not_for_a_protected_file(world):
    editor, session = open_with(world, PermissionRequest=answer(decision={"behavior": "allow"}))
    editor.answer = lambda _: "reject_once"
    writes = (call("write", file_path=name, content="1") for name in ("a", ".envrc"))
    world.turn(editor, session, *writes)
    assert (world.workspace / "a").exists() and not (world.workspace / ".envrc").exists()
    assert len(editor.questions()) == 1


def test_a_question_that_waits_is_notified(world):
    editor, session = open_with(world, Notification=RECORD)
    editor.answer = lambda _: None
    world.model.script(call("write", file_path="a", content="1"))
    editor.start_prompt(session, "Go")
    assert wait_for(lambda: seen(world), 40)
    assert seen(world)[0]["notification_type"] == "permission_prompt"


def test_a_hook_can_block_a_compaction(world):
    editor, session = open_with(world, PreCompact=f"{RECORD}; echo Not now >&2; exit 2")
    world.turn(editor, session)
    editor.prompt(session, "/compact the tests")
    assert "Not now" in editor.text() and not world.log(session, "prefix/reset")
    assert seen(world)[0]["custom_instructions"] == "the tests"


def test_hooks_hear_of_a_subagent_a_compaction_and_the_end(world):
    start = answer(additionalContext="BRIEFING")
    editor, session = open_with(world, SubagentStart=start, PostCompact=RECORD, SessionEnd=RECORD)
    world.turn(editor, session, call("subagent", description="Look", prompt="Look"), say("Seen"))
    assert "BRIEFING" in world.model.requests[1].text
    editor.prompt(session, "/compact")
    editor.request("session/close", sessionId=session)
    events = [payload["hook_event_name"] for payload in seen(world)]
    assert events == ["SubagentStart", "PostCompact", "SessionEnd"]
