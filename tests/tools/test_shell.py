"""`bash`."""

import re

from harness import at_work, call, wait_for
from harness.git import git


def test_commands_get_no_input_a_time_limit_and_leave_nothing_running(world):
    world.write("sub dir/here", "")
    editor, session = world.open()
    results = world.turn(
        editor,
        session,
        call("bash", command="cat; ls", workdir="sub dir"),
        call("bash", command="echo out; echo err >&2; exit 3"),
        call("bash", command="sleep 300", timeoutMs=100),
        call("bash", command="sleep 300 & echo left"),
    )
    assert results[:3] == ["here", "out\nerr\n(Exit status 3.)", "(Stopped after 0.1 s.)"]
    assert results[3].startswith("left\n(Whatever it left running")
    assert wait_for(lambda: not at_work(editor.family()))


def test_a_commit_starts_no_maintenance_since_that_would_be_killed_with_the_command(world, opened):
    git(world.workspace, "init", "-q")
    for name, value in {"user.name": "A", "user.email": "a@example.test"}.items():
        git(world.workspace, "config", name, value)
    commit = "GIT_TRACE=1 git {} commit -q --allow-empty -m One 2>&1"
    lines = commit.format(""), commit.format("-c maintenance.auto=true")
    usual, asked_for = world.turn(*opened, *(call("bash", command=line) for line in lines))
    assert "git maintenance" in asked_for and "git maintenance" not in usual


def test_long_output_keeps_its_ends_and_the_model_can_read_the_rest(world):
    editor, session = world.open(_meta={"terminal_output": True})
    [result] = world.turn(editor, session, call("bash", command="seq 1000000"))
    assert result.startswith("1\n2\n") and result.endswith("\n1000000") and len(result) < 31_000
    shown = editor.cards()[0]["terminal"]
    assert shown.endswith("\n1000000\n") and len(shown) < 250_000
    saved = re.search(r"whole output is in (.*)\]", result)[1]
    [middle] = world.turn(editor, session, call("read", file_path=saved, offset=500_000, limit=1))
    assert middle.startswith("500000\t500000\n")
