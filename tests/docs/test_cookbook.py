"""The recipes of docs/cookbook.md, run as they are printed."""

import re
from pathlib import Path

import pytest

from harness import call

COOKBOOK = (Path(__file__).parents[2] / "docs/cookbook.md").read_text()
RECIPES = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", COOKBOOK, re.DOTALL))


def open_with(world, recipe):
    world.plugin(recipe, RECIPES[recipe])
    return world.open()


def test_every_recipe_has_a_test_here():
    # The page's own tests run `notes`.
    assert set(RECIPES) == {"migrations", "standup", "todos", "ticket", "gateway", "notes"}


def test_the_middleware_refuses_a_change_to_an_old_migration(world):
    old = world.write("migrations/001.sql", "create table a;")
    edit = call("edit", file_path="migrations/001.sql", old_string="a;", new_string="b;")
    [result] = world.turn(*open_with(world, "migrations"), edit)
    assert "Add a new migration" in result
    assert old.read_text() == "create table a;"


def test_the_middleware_lets_a_new_migration_through(world):
    write = call("write", file_path="migrations/002.sql", content="drop table a;")
    world.turn(*open_with(world, "migrations"), write)
    assert (world.workspace / "migrations/002.sql").read_text() == "drop table a;"


def test_the_command_becomes_a_prompt(world):
    world.turn(*open_with(world, "standup"), prompt="/standup 3")
    assert "the commits of the last 3 days" in world.model.requests[0].text


def test_the_command_refuses_a_bad_argument_without_a_request(world):
    editor, session = open_with(world, "standup")
    editor.prompt(session, "/standup soon")
    assert "Give a number of days" in editor.text()
    assert world.model.requests == []


def test_the_tool_that_runs_a_command_gives_its_output(world):
    world.write("a b.py", "pass  # TODO(ann): $(touch made)\n")
    editor, session = open_with(world, "todos")
    [result] = world.turn(editor, session, call("todos", owner="ann"))
    assert result.strip() == "./a b.py:1:pass  # TODO(ann): $(touch made)"
    [nothing] = world.turn(editor, session, call("todos", owner="$(touch made)"))
    assert nothing == "There are none." and not (world.workspace / "made").exists()


def test_the_event_reaches_the_model(world):
    editor, session = open_with(world, "ticket")
    editor.prompt(session, "/ticket ABC-7")
    world.turn(editor, session)
    assert "Mention ABC-7 in each commit message." in world.model.requests[0].text


def test_the_event_outlasts_a_restart(world):
    editor, session = open_with(world, "ticket")
    editor.prompt(session, "/ticket ABC-7")
    editor.crash()
    editor = world.launch()
    editor.reopen(session, "session/resume")
    editor.prompt(session, "/ticket")
    assert "Working on ABC-7." in editor.text()


@pytest.fixture
def gateway(world):
    [config] = re.findall(r'```toml\n(model = "gateway.*?)```', COOKBOOK, re.DOTALL)
    world.configure(config.replace("https://llm.example.com/v1", world.model.url))
    world.write(world.home / "gateway.py", RECIPES["gateway"])
    world.write(world.user_home / ".gateway-token", "fresh-token\n")


def test_the_provider_sends_its_token_and_header(world, gateway):
    world.turn(*world.open())
    [request] = world.model.requests
    assert request.body["model"] == "big"
    assert request.headers["authorization"] == "Bearer fresh-token"
    assert request.headers["x-team"] == "search"


def test_doctor_tries_the_provider(world, gateway):
    world.run("doctor")
    assert world.model.requests[0].headers["x-team"] == "search"
