"""How long "always" lasts. `test_policy.py` says what it covers."""

import pytest

from dsh_acp.lib.ledger import Ledger
from harness import need_sandbox


@pytest.fixture(autouse=True)
def sandbox():
    need_sandbox()


def test_one_always_grants_each_part_of_a_line(begin):
    thread = begin()
    thread.bash("git init -q && mkdir a 2>&1 | tail -1", "allow_always")
    scope = "`git init` and `mkdir` with any arguments, in this workspace"
    assert thread.always == "Always allow `git init` and `mkdir` in this workspace"
    assert scope in thread.note
    assert not thread.asks("mkdir b; git init -q b")


def test_a_commands_grant_outlasts_the_session_but_stays_in_its_workspace(world, begin):
    world.write("sub/a.py", "")
    first = begin()
    first.bash("python a.py", "allow_always")
    first.editor.crash()
    second = begin()
    assert not second.asks("python a.py")
    assert begin(editor=second.editor, cwd=str(world.workspace / "sub")).asks("python a.py")


def test_a_grant_of_edits_lasts_as_long_as_its_session(world, begin):
    first = begin()
    first.write("one", "allow_always")
    assert first.always == "Always allow workspace edits, for this session"
    first.editor.crash()
    second = begin()
    assert "did not allow" in second.write("two")
    first.editor = second.editor
    first.editor.reopen(first.id, "session/resume")
    assert first.write("two") == "Created two."


def test_a_grant_of_edits_leaves_protected_files_out(begin):
    thread = begin()
    thread.write("one", "allow_always")
    assert "did not allow" in thread.write(".dsh/config.toml")


def test_permissions_lists_and_revokes_grants(begin):
    thread = begin()
    thread.bash("python a.py", "allow_always")
    thread.write("one", "allow_always")
    assert "1. exactly `python a.py`" in thread.type("/permissions")
    assert "with a number" in thread.type("/permissions revoke 9")
    assert "python" not in thread.type("/permissions revoke 1")
    assert thread.asks("python a.py")
    assert "You have no grants" in thread.type("/permissions revoke all")
    assert "did not allow" in thread.write("two")


def test_an_exact_grant_of_the_first_release_still_holds(world, begin):
    stored = {"kind": "exact", "words": ["timeout", "5", "python", "a.py"]}
    Ledger(world.home / "grants", world.workspace).write([stored])
    assert not begin().asks("timeout 5 python a.py")
