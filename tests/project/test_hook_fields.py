"""A hook runs as it is written, or is named and does not run."""

import json

import pytest

from harness import call


def read_guarded_by(world, *handlers):
    settings = {"hooks": {"PreToolUse": [{"hooks": list(handlers)}]}}
    world.write(world.user_home / ".claude/settings.json", json.dumps(settings))
    world.write("a.txt", "the text")
    editor, session = world.open()
    [result] = world.turn(editor, session, call("read", file_path="a.txt"))
    return result, editor.text()


def test_args_reach_the_program_as_they_are_with_no_shell(world):
    world.write("guard.py", "import sys; print(sys.argv[1:], file=sys.stderr); sys.exit(2)")
    guard = {"command": "python3", "args": ["${CLAUDE_PROJECT_DIR}/guard.py", "$HOME; x"]}
    assert read_guarded_by(world, guard)[0] == "A hook refused this call. ['$HOME; x']"


def test_two_hooks_of_one_program_both_run(world):
    guard, other = ({"command": "sh", "args": ["-c", f"exit {status}"]} for status in (2, 0))
    assert read_guarded_by(world, guard, other)[0] == "A hook refused this call."


@pytest.mark.parametrize("field", [{"argv": ["x"]}, {"shell": "powershell"}])
def test_a_hook_that_would_be_half_run_is_named_instead(world, field):
    _, said = read_guarded_by(world, {"command": "touch ran", **field})
    assert "supported: PreToolUse `touch ran`" in said and not (world.workspace / "ran").exists()


def test_a_guard_that_breaks_blocks_if_it_asks_to(world):
    guard = {"command": "exit 1", "onFailure": "block", "statusMessage": "Checking"}
    assert read_guarded_by(world, guard)[0].startswith("A hook refused this call.")
