"""Config as users write it, mistakes included."""

import pytest

from harness import AgentError, call

GREETER = """
from dsh_acp.kernel import Table
from dsh_acp.seams.tools import Tools
needs = (Tools,)
class Settings(Table):
    greeting: str = "Hello"
    name: str = "world"
def apply(ctx, settings):
    @ctx[Tools].add(ctx)
    async def greet():
        return f"{settings.greeting}, {settings.name}"
"""


def test_a_later_layer_patches_a_row_and_files_may_come_from_windows(world):
    world.plugin("greeter", GREETER, 'greeting = "Hi"\nname = "you"')
    text = '\ufeff[plugins.greeter]\r\n\r\nname = "Zoë"\r\n[plugins.todo]\r\nenabled = false\r\n'
    editor, session = world.open("--patch", world.write("my patch.toml", text))
    assert world.turn(editor, session, call("greet")) == ["Hi, Zoë"]
    assert "todo_write" not in world.model.requests[0].tool_names


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('Model = "a/b"', "unknown key `Model`. Did you mean `model`?"),
        ("[plugins.tood]\nenabled = false", "no plugin row `tood`. Did you mean `todo`?"),
        ('[plugins.todo]\nenabled = "no"', "Expected `bool`"),
        ('preset = "standart"', "Did you mean `standard`?"),
        ("model = ", "line 1"),
        ('[providers.x]\nbase_uri = ""', "unknown setting `base_uri`"),
    ],
)
def test_a_mistake_reaches_the_editor_and_mending_it_needs_no_restart(world, config, message):
    world.configure(config)
    editor = world.launch()
    with pytest.raises(AgentError) as refusal:
        editor.new_session()
    assert message in str(refusal.value)
    assert str(world.home / "config.toml") in str(refusal.value)
    (world.home / "config.toml").unlink()
    assert editor.new_session()


def test_a_broken_plugin_is_named_once_and_the_agent_works_without_it(world):
    world.plugin("greeter", GREETER, 'greting = "Hi"')
    world.plugin("typo", "def apply(ctx:")
    editor, session = world.open()
    world.turn(editor, session)
    world.turn(editor, session)
    config = world.home / "config.toml"
    unknown = f"Plugin `greeter` ({config}): unknown setting `greting`. Did you mean `greeting`?"
    assert editor.text().count(unknown) == 1
    assert f"Plugin `typo` ({config}): cannot load `typo.py`: SyntaxError" in editor.text()
