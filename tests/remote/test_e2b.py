"""A session in an E2B sandbox, against a local stand-in for the service."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import call, say


@pytest.fixture
def service(world):
    """The calls that have reached the service."""
    world.plugin("e2b-stand-in", (Path(__file__).parent / "stand_ins/local_e2b.py").read_text())
    world.env |= {"E2B_STAND_IN": str(world.root), "E2B_API_KEY": "e2b_scripted_0123456789"}
    calls = world.write(world.root / "calls", "")
    return lambda: [json.loads(line)[:2] for line in calls.read_text().splitlines()]


def test_the_workspace_goes_in_and_changes_come_back_when_approved(world, target, service, git):
    far = target({"e2b": "python"})
    git(world.root, "init", "-q")  # the workspace is a folder inside the repository
    for name, text in {"a": "one\n", "gone": "x", ".gitignore": ".env\n", ".env": "KEY"}.items():
        world.write(name, text)
    editor, session = world.open()

    editor.answer = lambda q: "reject_once" if "Bring" in q["toolCall"]["title"] else "allow_once"
    script = r"ls -A; env | grep -c API_KEY; echo two >>a; rm gone; printf '\0\377' >'new one'"
    [listing] = world.turn(editor, session, call("bash", command=script))
    assert listing.split() == [".git", ".gitignore", "a", "gone", "0"]
    assert "+two" in json.dumps(editor.questions()[-1])
    assert (world.workspace / "a").read_text() == "one\n"
    world.model.script(
        call("subagent", description="Look", prompt="Look"),
        call("read", file_path="a"),
        lambda asked: say(asked.results[0]),
    )
    editor.prompt(session, "Go")
    assert "two" in world.model.requests[-1].results[-1] and len(editor.questions()) == 2

    editor.answer = lambda _: "allow_once"
    editor.prompt(session, "/pull")
    assert (world.workspace / "a").read_text() == "one\ntwo\n"
    assert (world.workspace / "new one").read_bytes() == b"\0\xff"
    assert not (world.workspace / "gone").exists()

    world.write("a", "the user's\n")
    world.turn(editor, session, call("bash", command="echo three >>a; echo b >b"))
    assert "Nothing was changed" in json.dumps(editor.cards()[-1])
    assert (world.workspace / "a").read_text() == "the user's\n"
    assert (far / "b").exists() and not (world.workspace / "b").exists()
    assert service() == [["create", "python"]]

    shutil.rmtree(far)
    world.write(world.root / "expired", "")
    shells = (
        pid for pid in editor.family() if b"dsh_work" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )
    os.killpg(next(shells), signal.SIGKILL)
    *_, fresh = world.turn(editor, session, *[call("read", file_path="a")] * 2)
    assert fresh == "1\tthe user's" and "has expired" in world.model.requests[-1].text
    editor.request("session/close", sessionId=session)
    assert service() == [["create", "python"], ["create", "python"], ["kill"]]


def test_an_isolated_subagent_has_a_sandbox_of_its_own(world, target, service):
    target({"e2b": "base"}, move=False)
    world.write("a", "one\n")
    editor, session = world.open()
    world.model.script(
        call("subagent", description="Add", prompt="Add", isolation="box"),
        call("bash", command="echo $ON_THE_BOX >>a"),
        say("Added."),
    )
    editor.prompt(session, "Go")
    assert " one\n+yes" in world.model.requests[-1].results[0]
    assert service() == [["create", "base"], ["kill"]]
