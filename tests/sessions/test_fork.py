"""A fork is a session of its own, and deleting a session leaves nothing else of it."""

import re

import pytest

from harness import AgentError, call, say


def test_a_fork_outlives_its_parent_and_can_still_rewind(world):
    file = world.write("a.txt", "one\n")
    editor, session = world.open("--mode", "auto")
    editor.prompt(session, "/fork")
    assert "no turn to fork" in editor.text()
    change = call("bash", command="echo two > a.txt; seq 30000")
    task = call("subagent", description="Look", prompt="Look around")
    world.turn(editor, session, change, task, say("Seen."), prompt="First wish")
    world.turn(editor, session, prompt="Second wish")
    for prompt in ("/fork 1", "/fork", "/fork 3"):
        editor.prompt(session, prompt)
    short, whole = re.findall(r"as session `(\w+)`", editor.text())
    assert "There is no turn 3" in editor.text()
    [child] = {event["session"] for event in world.log(session, "subagent/session")}

    spare = world.run("sessions", "fork", session, "--turn", "2").stdout.strip()
    assert world.run("sessions", "delete", spare).returncode == 0
    assert world.log(child) and "open in another" in world.run("sessions", "delete", session).stderr
    assert list(world.home.glob("snapshots/*"))
    editor.request("session/delete", sessionId=session)
    assert not [path for id in (session, child) for path in world.home.rglob(f"*{id}*")]
    assert not list(world.home.glob("snapshots/*"))
    listed = editor.request("session/list")["sessions"]
    assert {(s["sessionId"], s["title"]) for s in listed} == {
        (id, "First wish (fork)") for id in (short, whole)
    }

    for copy in (short, whole):
        editor.reopen(copy)
        world.turn(editor, copy)
        sent = world.model.requests[-1].text
        assert "First wish" in sent and ("Second wish" in sent) == (copy == whole)
    [saved] = re.findall(r"The whole output is in .*?/(\w{64})", sent)
    [folder] = re.findall(r"is now in (.*?)\.\\n", sent)
    [page] = world.turn(editor, whole, call("read", file_path=f"{folder}/{saved}", offset=15000))
    assert page.startswith("15000\t15000")
    editor.prompt(whole, "/rewind 1")
    assert file.read_text() == "one\n"


@pytest.mark.interop
def test_a_fork_from_a_cursor_that_was_never_issued_is_refused(world):
    editor, session = world.open()
    world.turn(editor, session)
    with pytest.raises(AgentError, match="cursorId") as refusal:
        editor.request("session/fork", sessionId=session, cwd=str(world.workspace), cursorId="x")
    assert refusal.value.code == -32602
    assert len(list(world.home.glob("sessions/*/*.jsonl"))) == 1
