"""A fork is a session of its own, and deleting a session leaves nothing else of it."""

import re

import pytest

from harness import AgentError, call, say
from harness.rewinding import answer


@pytest.fixture
def parent(world):
    """Two turns. The first changes a file, saves a long output and has a subagent."""
    world.write("a.txt", "one\n")
    editor, session = world.open("--mode", "auto")
    change = call("bash", command="echo two > a.txt; seq 30000")
    task = call("subagent", description="Look", prompt="Look around")
    world.turn(editor, session, change, task, say("Seen."), prompt="First wish")
    world.turn(editor, session, prompt="Second wish")
    return editor, session


def fork_and_delete(editor, session, command="/fork"):
    """Gives the fork, open and without its parent."""
    [fork] = re.findall(r"as session `(\w+)`", answer(editor, session, command))
    editor.request("session/delete", sessionId=session)
    editor.reopen(fork)
    return fork


def child_of(world, session):
    [child] = {event["session"] for event in world.log(session, "subagent/session")}
    return child


def test_a_fork_outlives_its_parent_and_can_still_rewind(world, parent):
    editor, session = parent
    editor.prompt(fork_and_delete(editor, session), "/rewind 1")
    assert (world.workspace / "a.txt").read_text() == "one\n"


@pytest.mark.parametrize(("command", "has_second"), [("/fork 1", False), ("/fork", True)])
def test_a_fork_has_the_turns_up_to_the_one_named(world, parent, command, has_second):
    editor, session = parent
    world.turn(editor, fork_and_delete(editor, session, command))
    sent = world.model.requests[-1].text
    assert "First wish" in sent and ("Second wish" in sent) == has_second


def test_a_fork_is_listed_under_its_parents_title(parent):
    editor, session = parent
    fork = fork_and_delete(editor, session)
    [listed] = editor.request("session/list")["sessions"]
    assert (listed["sessionId"], listed["title"]) == (fork, "First wish (fork)")


def test_a_fork_can_read_the_output_that_its_parent_saved(world, parent):
    editor, session = parent
    fork = fork_and_delete(editor, session)
    world.turn(editor, fork)
    sent = world.model.requests[-1].text
    [saved] = re.findall(r"The whole output is in .*?/(output/\w{64})", sent)
    [folder] = re.findall(r"is now in (.*?)\.\\n", sent)
    [page] = world.turn(editor, fork, call("read", file_path=f"{folder}/{saved}", offset=15000))
    assert page.startswith("15000\t15000")


def test_a_turn_that_is_not_there_cannot_be_forked(world):
    editor, session = world.open()
    assert "no turn to fork" in answer(editor, session, "/fork")
    world.turn(editor, session)
    assert "There is no turn 2" in answer(editor, session, "/fork 2")


def test_deleting_a_fork_leaves_its_parents_subagent(world, parent):
    _, session = parent
    fork = world.run("sessions", "fork", session, "--turn", "2").stdout.strip()
    assert world.run("sessions", "delete", fork).returncode == 0
    assert world.log(child_of(world, session))


def test_a_session_that_is_open_elsewhere_is_not_deleted(world, parent):
    _, session = parent
    assert "open in another" in world.run("sessions", "delete", session).stderr


def test_deleting_a_session_takes_its_subagent_and_the_last_one_the_snapshots(world, parent):
    editor, session = parent
    child = child_of(world, session)
    fork = world.run("sessions", "fork", session).stdout.strip()
    editor.request("session/delete", sessionId=session)
    assert not [path for id in (session, child) for path in world.home.rglob(f"*{id}*")]
    assert list(world.home.glob("snapshots/*/"))
    editor.request("session/delete", sessionId=fork)
    assert not list(world.home.glob("snapshots/*/"))


def test_a_fork_from_a_cursor_that_was_never_issued_is_refused(world):
    editor, session = world.open()
    world.turn(editor, session)
    with pytest.raises(AgentError, match="cursorId") as refusal:
        editor.request("session/fork", sessionId=session, cwd=str(world.workspace), cursorId="x")
    assert refusal.value.code == -32602
    assert len(list(world.home.glob("sessions/*/*.jsonl"))) == 1
