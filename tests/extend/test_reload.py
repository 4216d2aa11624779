"""`/reload`, `/plugins` and `dsh-acp config`."""

import asyncio
import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from dsh_acp.sdk import open_session
from dsh_acp.seams.sessions import Sessions
from harness import AgentError, call

VERSION = """
from dsh_acp.seams.tools import Tools
needs = (Tools,)
def apply(ctx):
    @ctx[Tools].add(ctx)
    async def version():
        return "{}"
"""


def says(editor, session, command):
    before = len(editor.text())
    editor.prompt(session, command)
    return editor.text()[before:].strip()


def test_reload_restarts_what_changed_and_survives_a_broken_edit(world):
    file = world.plugin("mine", VERSION.format("one"))
    editor, session = world.open()
    assert says(editor, session, "/reload") == "Nothing changed."
    file.write_text(VERSION.format("two"))
    world.configure("[plugins.todo]\nenabled = false")
    assert says(editor, session, "/reload") == "Restarted: mine.\n\nStopped: todo."

    for broken, error in [
        ("def apply(ctx:", "SyntaxError"),
        ("def apply(ctx): 1 / 0", "ZeroDivision"),
    ]:
        file.write_text(broken)
        assert error in says(editor, session, "/reload")
        assert world.turn(editor, session, call("version")) == ["two"]

    world.plugin("lonely", "class Radio: ...\nneeds = (Radio,)\ndef apply(ctx): ...")
    world.configure("[plugins.retry]\nretries = 1\n[plugins.prompt]\nfacts = false")
    says(editor, session, "/reload")
    listing = {line.split(" ")[0]: line for line in says(editor, session, "/plugins").splitlines()}
    assert "running" in listing["loop"] and "waiting for Radio" in listing["lonely"]
    assert world.turn(editor, session, call("version")) == ["two"]

    world.configure("oops")
    assert says(editor, session, "/reload").startswith("Nothing was reloaded.")
    assert world.turn(editor, session, call("version")) == ["two"]


def test_the_users_own_plugins_are_listed_first(world):
    world.plugin("mine", "def apply(ctx): ...")
    listing = says(*world.open(), "/plugins")
    assert listing.partition("All rows")[0].split()[-3:] == ["mine", "running", "```"]


def test_config_says_that_a_small_model_changes_only_the_default_preset(world):
    assert "`--preset small`" in world.run("config").stdout
    assert "`--preset small`" not in world.run("config", "--preset", "standard").stdout


def each_row_switched_off(world, scope):
    rows = tomllib.loads(world.run("config").stdout)["plugins"]
    ids = [id for id, row in rows.items() if row.get("scope", "session") == scope]
    assert ids
    for id in ids:
        (world.home / "config.toml").write_text(f"[plugins.{id}]\nenabled = false")
        yield id


def is_clear(message):
    return "no running plugin provides" in message.lower() and "Traceback" not in message


@pytest.mark.timeout(400)  # it starts a process for each row
def test_without_any_one_row_of_the_process_the_agent_works_or_says_why(world):
    runs = {id: world.run("run", "Hello") for id in each_row_switched_off(world, "process")}
    refusals = {id: run.stderr for id, run in runs.items() if run.returncode}
    assert not {id: message for id, message in refusals.items() if not is_clear(message)}


def test_without_any_one_row_of_a_session_the_agent_works_or_says_why(world):
    editor = world.launch()
    for id in each_row_switched_off(world, "session"):
        try:
            assert editor.prompt(editor.new_session(), "Hello") == "end_turn", id
        except AgentError as error:
            assert is_clear(str(error)), id


BUSY = """
import anyio
from dsh_acp.seams.events import Record
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.session import Session
needs = (Processes, Session)
def apply(ctx):
    async def work():
        async with ctx[Processes].spawn(Launch(("sleep", "300"), ctx[Session].cwd, "host")):
            await anyio.sleep_forever()
    ctx.spawn(work)
    ctx.on(Record)(print)
# version """


@pytest.mark.anyio
@pytest.mark.timeout(400)
async def test_a_thousand_reloads_leak_no_task_listener_or_process(world, monkeypatch):
    monkeypatch.setattr("os.environ", world.env)
    file = world.plugin("busy", BUSY)

    async def census(scope):
        await asyncio.sleep(1)  # past the warm-up, which is a task too
        hooks = sum(map(len, [*scope.hooks.values(), *scope.parent.hooks.values()]))
        children = sum(
            len(task.read_text().split()) for task in Path("/proc/self/task").glob("*/children")
        )
        return len(asyncio.all_tasks()), hooks, children

    async with open_session(world.workspace) as agent:
        before = await census(agent.scope)
        for n in range(1000):
            old = agent.scope.mounts["busy"].ctx
            file.write_text(BUSY + str(n))
            await agent.scope[Sessions].reload(agent.scope)
            assert agent.scope.mounts["busy"].ctx not in (old, None)
        assert await census(agent.scope) == before


def test_config_shows_each_value_with_its_layer(world):
    world.configure('model = "local/a"\n[providers.local]\nbase_url = "http://127.0.0.1:1"')
    patch = world.write("patch.toml", "[plugins.retry]\nretries = 1")
    result = world.run("config", "--preset", "minimal", "--patch", str(patch), "--model", "local/b")
    origins = dict(
        map(str.strip, line.split("  # ")) for line in result.stdout.splitlines() if "  # " in line
    )
    assert origins["retries = 1"] == str(patch)
    assert origins['model = "local/b"'] == "--model"
    assert origins['providers.local.base_url = "http://127.0.0.1:1"'].endswith("config.toml")
    assert origins["facts = false"] == "built in: presets/minimal.toml"

    world.configure('[plugins.off]\nuse = "gone.py"\nenabled = false')
    world.configure('[providers."llama.cpp"]\nimages = true')
    assert 'providers."llama.cpp".images = true' in world.run("config").stdout
    schema = jsonschema.Draft202012Validator(json.loads(world.run("config", "--schema").stdout))
    assert schema.is_valid(tomllib.loads((world.home / "config.toml").read_text()))
    assert schema.is_valid({"plugins": {"retry": {"retries": 2}, "mine": {"use": "a.py", "x": 1}}})
    for wrong in ({"modle": ""}, {"mode": "yolo"}, {"plugins": {"retry": {"retires": 2}}}):
        assert not schema.is_valid(wrong)

    world.configure("[plugins.retry]\nretires = 1")
    result = world.run("config")
    assert result.returncode == 1 and "Did you mean `retries`?" in result.stderr
