"""What a preset of the user's can choose: pickers, tools and the opening of the prompt."""

import pytest

from harness import call

CONFIG = """
mode = "auto"
model = "deepseek/big"
[presets.rev]
mode = "read-only"
model = "deepseek/small"
"""
WRITE = call("write", file_path="a", content="")


def test_a_chosen_preset_beats_the_users_defaults(world):
    world.configure(CONFIG)
    world.turn(*world.open("--preset", "rev"), WRITE)
    assert world.model.requests[-1].body["model"] == "small"
    assert not (world.workspace / "a").exists()


def test_a_flag_beats_the_preset(world):
    world.configure(CONFIG)
    world.turn(*world.open("--preset", "rev", "--model", "deepseek/other"))
    assert world.model.requests[-1].body["model"] == "other"


def test_picking_the_preset_later_makes_its_choices_too(world):
    world.configure(CONFIG)
    editor, session = world.open()
    world.turn(editor, session)
    editor.choose(session, "preset", "rev")
    world.turn(editor, session, WRITE)
    assert [request.body["model"] for request in world.model.requests] == ["big", "small", "small"]
    assert not (world.workspace / "a").exists()


def test_a_read_only_workspace_stays_so_under_any_preset(world):
    world.configure('[presets.bold]\nmode = "auto"')
    world.write(".dsh/config.toml", 'mode = "read-only"')
    world.turn(*world.open("--preset", "bold"), WRITE)
    assert not (world.workspace / "a").exists()


def test_a_preset_has_only_the_tools_that_it_lists(world):
    world.configure('[presets.reader]\ntools = ["read", "g*", "job_lsit"]')
    editor, session = world.open("--preset", "reader", "--mode", "auto")
    [result] = world.turn(editor, session, WRITE)
    assert sorted(world.model.requests[0].tool_names) == ["glob", "grep", "read"]
    assert "There is no tool `write`" in result
    assert "Did you mean `job_list`?" in editor.text()


@pytest.mark.parametrize(
    ("preset", "rule"), [("standard", "Never discard the user"), ("small", "Never change a test")]
)
def test_another_opening_keeps_the_rules(world, preset, rule):
    world.configure('[plugins.persona]\ntext = "You are a pirate."')
    world.turn(*world.open("--preset", preset))
    system = world.model.requests[0].history[0]["content"]
    assert system.startswith("You are a pirate.") and rule in system
