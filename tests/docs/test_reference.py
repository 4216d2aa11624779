"""docs/reference.md lists all that the program has, and nothing else."""

import argparse
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from dsh_acp.cli.program import SUBCOMMANDS
from dsh_acp.config import shorthands
from harness import World

REFERENCE = (Path(__file__).parents[2] / "docs/reference.md").read_text()
SECTIONS = dict(re.findall(r"^#+ `?(.*?)`?\n(.*?)(?=^#|\Z)", REFERENCE, re.MULTILINE | re.DOTALL))
TABLES = [title for title in SECTIONS if title.startswith("[")]
SHARED_FLAGS = {"--help", "--model", "--mode", "--preset", "--thinking"}
ONLY_WITH_E2B = {"pull"}


def rows(title):
    """Each name in the first column of a section's table, with the second column."""
    cells = re.findall(r"^\| (`.*?) \|(.*?)\|", SECTIONS[title], re.MULTILINE)
    return {
        name: second.strip(" `")
        for first, second in cells
        for name in re.findall(r"`(.*?)`", first)
    }


def test_the_slash_commands(world):
    editor, session = world.open()
    editor.prompt(session, "/help")
    offered = editor.updates("available_commands_update")[-1]["availableCommands"]
    listed = {usage.split()[0].removeprefix("/") for usage in rows("Slash commands")}
    assert listed == {command["name"] for command in offered} | ONLY_WITH_E2B


def flags_by_command(name, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from flags_by_command(f"{name} {word}", inner)
            return
    yield name, {flag for flag in parser._option_string_actions if flag.startswith("--")}


def test_the_terminal_commands_and_their_flags():
    real = {}
    for name in SUBCOMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"dsh_acp.cli.{name}").configure(parser)
        for command, flags in flags_by_command(name, parser):
            real[command] = flags - SHARED_FLAGS
    listed = {}
    for usage in rows("Terminal commands"):
        command = re.match(r"dsh-acp ([a-z]+(?: [a-z]+)?)", usage)[1]
        listed[command] = set(re.findall(r"--[a-z-]+", usage)) - SHARED_FLAGS
    assert listed == real


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    with World(tmp_path_factory.mktemp("schema")) as world:
        return json.loads(world.run("config", "--schema").stdout)


def table_at(schema, path):
    """The schema of a table such as `providers.NAME.price`."""
    node = schema
    for key in path.split("."):
        node = node["additionalProperties"] if key == "NAME" else node["properties"][key]
        if "properties" not in node and "anyOf" in node:
            node = next((choice for choice in node["anyOf"] if "$ref" in choice), node)
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return node["properties"]


def defaults(settings):
    """As the reference spells them. It leaves out those that are empty, long or tables."""
    spelled = {}
    for name, setting in settings.items():
        default = setting.get("default")
        text = json.dumps(default)
        is_shown = isinstance(default, str | int | float) and default != "" and len(text) < 30
        spelled[name] = text if is_shown else ""
    return spelled


def test_the_top_level_settings(schema):
    with_a_section = {title.strip("[]").split(".")[0] for title in TABLES}
    plain = {key: value for key, value in schema["properties"].items() if key not in with_a_section}
    assert rows("Settings") == defaults(plain)


@pytest.mark.parametrize("title", TABLES)
def test_the_settings_of_a_table(schema, title):
    settings = table_at(schema, title.strip("[]"))
    if title == "[presets.NAME]":
        repeated = schema["properties"].keys() - {"plugins"}
        settings = {key: value for key, value in settings.items() if key not in repeated}
    assert rows(title) == defaults(settings)


def test_the_settings_of_rows(schema):
    of_any_row = table_at(schema, "plugins.NAME")
    real = {}
    for row, table in table_at(schema, "plugins").items():
        family = re.sub(r"^(provider|wire|sign-in)-.*", r"\1-*", row)
        at_the_top = {key for key, owner in shorthands().items() if owner == row}
        for key, setting in table["properties"].items():
            if key not in of_any_row and key not in at_the_top:
                real[f"{family}.{key}"] = setting
    assert rows("Settings of rows") == defaults(real)
