"""`login`, `setup` and `doctor`, and signing in over the protocol."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp import __version__
from dsh_acp.cli.setup import jsonc
from harness import AgentError
from harness.world import KEY

ZED_SETTINGS = """// My settings
{
  "theme": "One // Dark", /* "agent_servers": {} */
  "agent_servers": {
    "other": { "command": "other", }, // keep
  },
}
"""


def test_sign_in_from_an_editor_that_is_already_running(world):
    del world.env["DEEPSEEK_API_KEY"]
    editor = world.start()
    offered = editor.initialize(auth={"terminal": True}, _meta={"terminal-auth": True})
    [method] = offered["authMethods"]
    assert (method["type"], method["args"]) == ("terminal", ["login"])

    def assert_signed_out():
        for ask in (editor.new_session, lambda: editor.request("authenticate", methodId="login")):
            with pytest.raises(AgentError, match="dsh-acp login") as refused:
                ask()
            assert refused.value.code == -32000

    assert_signed_out()
    login = method["_meta"]["terminal-auth"]
    done = subprocess.run(
        [login["command"], *login["args"]],
        env={"PATH": os.environ["PATH"], "DEEPSEEK_BASE_URL": world.model.url, **login["env"]},
        input=f"DeepSeek\r\n {KEY} \r\n",
        capture_output=True,
        text=True,
    )
    assert "Ready" in done.stdout and KEY not in done.stdout + done.stderr
    [stored] = [f for f in world.home.iterdir() if f.is_file() and KEY in f.read_text()]
    assert stored.stat().st_mode & 0o777 == 0o600
    assert editor.request("authenticate", methodId="login") == {}
    world.turn(editor, editor.new_session())
    assert KEY in str(world.model.requests[-1].headers)
    editor.request("logout")
    assert_signed_out()


def test_login_says_what_is_wrong_with_an_address_without_a_scheme(world):
    address = world.model.url.removeprefix("http://")
    refused = world.run("login", "ollama", "--base-url", address)
    assert refused.returncode == 1
    assert f"Begin the address `{address}` with http://" in refused.stderr


def test_login_picks_a_local_model_and_refuses_what_is_not_a_key(world):
    del world.env["DEEPSEEK_API_KEY"]
    refused = world.run("--model", "deepseek/deepseek-flash", "login", input="export KEY=sk-1\n")
    assert refused.returncode == 1 and "not a key" in refused.stderr
    world.model.models = [{"id": "small"}, {"id": "large"}]
    done = world.run("login", "ollama", "--base-url", world.model.url, input="9\n2\n")
    assert "New threads use ollama/large" in done.stdout
    world.turn(*world.open())
    assert world.model.requests[-1].body["model"] == "large"


def test_doctor_names_each_check_and_its_fix(world):
    world.configure('[lsp.zig]\ncommand = ["no-such-server"]\nextensions = [".zig"]')
    done = world.run("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    expected = ["ok   key", "ok   model", "sandbox:", "ok   ripgrep", "ok   git", "warn zig server"]
    assert all(line in done.stdout for line in [*expected, str(world.home / "diagnostics.log")])
    assert "warn plugin" not in done.stdout and "trust" not in done.stdout
    assert KEY not in done.stdout and not list(world.home.glob("sessions/*/*.jsonl"))

    del world.env["DEEPSEEK_API_KEY"]
    world.write(".dsh/config.toml", 'mode = "auto"')
    done = world.run("doctor")
    assert done.returncode == 1
    expected = ["FAIL key", "dsh-acp login", "ok   git", "warn trust", ".dsh/config.toml"]
    assert all(line in done.stdout for line in expected)

    patch = world.write("patch.toml", 'target = "box"\ntargets.box.prefix = ["false"]')
    done = world.run("doctor", "--patch", patch)
    assert "FAIL target" in done.stdout and "Install git" not in done.stdout


def test_login_asks_for_a_key_when_a_local_server_wants_one(world):
    world.model.key = KEY
    done = world.run("login", "vllm", "--base-url", world.model.url, input=f"{KEY}\n")
    assert "New threads use vllm/scripted" in done.stdout
    world.turn(*world.open())
    assert world.model.requests[-1].headers["authorization"] == f"Bearer {KEY}"


def test_setup_keeps_comments_style_links_and_a_backup(world):
    original = ("\ufeff" + ZED_SETTINGS).replace("\n", "\r\n").encode()
    real = world.write(world.user_home / "dotfiles/zed.json", original)
    link = world.user_home / ".config/zed/settings.json"
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    assert world.run("setup", "zed", "--write").returncode == 0
    written = real.read_bytes()
    assert set(original.split(b"\r\n")) < set(written.split(b"\r\n"))
    assert b'"type": "custom"' in written and b'/dsh-acp"' in written
    assert link.is_symlink() and link.with_name("settings.json.bak").read_bytes() == original
    assert "already" in world.run("setup", "zed", "--write").stdout

    real.write_text('{\n"a": 1\n"b": 2}')
    broken = world.run("setup", "zed", "--write")
    assert broken.returncode == 1 and "line 3" in broken.stderr
    assert real.read_text() == '{\n"a": 1\n"b": 2}'


def test_setup_gives_the_full_path(world):
    world.run("setup", "jetbrains", "--write")
    settings = json.loads((world.user_home / ".jetbrains/acp.json").read_text())
    command = Path(settings["agent_servers"]["dsh"]["command"])
    assert command.is_absolute() and os.access(command, os.X_OK)
    assert f':command "{command}"' in world.run("setup", "emacs").stdout
    manifest = Path(__file__).parents[2] / "editor-configs/registry/agent.json"
    assert json.loads(manifest.read_text())["version"] == __version__


TRICKY = st.text('ab/*{}[],:"\\ é', max_size=5)
VALUES = st.recursive(TRICKY | st.integers(), lambda v: st.lists(v) | st.dictionaries(TRICKY, v))


@given(st.dictionaries(TRICKY, VALUES, max_size=3), TRICKY, st.sampled_from([None, 2]))
def test_putting_a_value_changes_nothing_else(settings, key, indent):
    written = jsonc.put(json.dumps(settings, indent=indent), [key], "new")
    assert json.loads(written) == settings | {key: "new"}
