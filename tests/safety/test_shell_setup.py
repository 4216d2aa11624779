"""A project's own lines before each command: `shell_setup` and `CLAUDE_ENV_FILE`."""

import json

import pytest

from harness import need_sandbox


@pytest.fixture(autouse=True)
def sandbox():
    need_sandbox()


def test_the_setting_runs_before_each_command_and_only_in_the_sandbox(world, begin):
    world.write("activate", "export NAME=set; touch ../outside 2>/dev/null\n")
    world.configure('shell_setup = "source ./activate"')
    thread = begin("auto")
    assert thread.bash('touch a; echo "[$NAME]"') == "[set]"
    assert "line 2" in thread.bash("true\nno-such-program")
    assert thread.bash('echo "[$NAME]"', "allow_once", "unsandboxed") == "[]"
    assert not (world.root / "outside").exists()


def test_a_workspaces_own_setting_needs_trust(world, begin):
    world.write(".dsh/config.toml", 'shell_setup = "export NAME=set"')
    thread = begin("auto")
    assert thread.bash('echo "[$NAME]"') == "[]"
    thread.type("/trust")
    assert begin("auto", thread.editor).bash('echo "[$NAME]"') == "[set]"


@pytest.mark.parametrize("preset", ["standard", "minimal"])
def test_the_users_env_file_is_read_also_from_the_closed_home(world, begin, preset):
    file = world.write(world.user_home / "my env", "\ufeffexport NAME=set\r\n")
    world.env["CLAUDE_ENV_FILE"] = str(file)
    assert begin("auto", world.launch("--preset", preset)).bash('echo "[$NAME]"') == "[set]"


def test_a_session_start_hook_can_set_variables(world, begin):
    hook = {"type": "command", "command": 'echo export NAME=set >> "$CLAUDE_ENV_FILE"'}
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    world.write(world.user_home / ".claude/settings.json", json.dumps(settings))
    assert begin().bash('echo "[$NAME]"') == "[set]"
