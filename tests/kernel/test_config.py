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
        (
            '[plugins.todo]\nenabled = "no"',
            "`enabled` must be true or false, but is text",
        ),
        ('preset = "standart"', "Did you mean `standard`?"),
        ("model = ", "line 1"),
        ('pass_env = "A"', "`pass_env` must be a list in square brackets"),
        ("[permissions]\nallow = []", "`permissions.allow` must be a table, but is a list"),
        ("[providers.x]\nbase_url = 1", "base_url` must be text in quotes, but is a whole number."),
        ('mode = "Automatic"', "Choose from: ask, auto, full-access, plan, read-only."),
        ('[providers.x]\nbase_uri = ""', "unknown setting `base_uri`"),
        ('[sandbox]\nmode = "auto"', "A top-level key goes above the first table."),
        ('target = "box"', "there is no table [targets.box]"),
    ],
)
def test_a_mistake_reaches_the_editor_and_fixing_it_needs_no_restart(world, config, message):
    world.configure(config)
    editor = world.launch()
    with pytest.raises(AgentError) as refusal:
        editor.new_session()
    assert message in str(refusal.value)
    assert str(world.home / "config.toml") in str(refusal.value)
    (world.home / "config.toml").unlink()
    assert editor.new_session()


def test_a_choice_may_be_typed_in_any_letter_case(world):
    world.configure('mode = "Read-Only"\n[sandbox]\nprovider = "AUTO"')
    editor, session = world.open()
    [result] = world.turn(editor, session, call("write", file_path="a.txt", content="a"))
    assert "in read-only mode nothing may change" in result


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


def test_a_refusal_names_the_cause_and_not_what_follows_from_it(world):
    world.configure('[providers.x]\napi = "openai"')
    with pytest.raises(AgentError) as refusal:
        world.open()
    assert str(refusal.value).endswith("Choose from: chat, messages, responses, ollama.")


def test_a_rule_in_another_programs_spelling_is_refused_and_not_left_to_match_nothing(world):
    wrong = {
        "commands": ["git push *", "git push:*", "git push*", "Bash(git push)"],
        "reads": ["Read(./.env)", "$HOME/private"],
        "writes": ["${HOME}"],
        "hosts": ["https://a.test", "a.test:8080", "WebFetch(domain:a.test)"],
    }
    editor = world.launch()
    for kind, rules in wrong.items():
        for rule in rules:
            world.write(world.home / "config.toml", f'permissions.deny.{kind} = ["{rule}"]')
            with pytest.raises(AgentError, match=f"is no rule for {kind}. Write"):
                editor.new_session()
    right = 'commands = ["rm -rf /*"]\nreads = ["$id.tsx", "(app)/*"]\nhosts = ["::1", "*"]'
    world.write(world.home / "config.toml", f"[permissions.deny]\n{right}")
    assert editor.new_session()


def test_presets_are_patched_like_any_table_and_thinking_has_a_key(world):
    world.configure("[presets.standard]\nplugins.todo.enabled = false")
    world.configure("[presets.mine]\nplugins.shell.enabled = false")
    world.write(".dsh/config.toml", 'thinking = "high"')
    patch = world.write("patch.toml", "[presets.mine]\nplugins.search.enabled = false")
    world.turn(*world.open("--preset", "mine", "--patch", patch))
    [request] = world.model.requests
    assert {"read", "todo_write", "bash", "grep"} & set(request.tool_names) == {"read"}
    assert request.body["reasoning_effort"] == "high"


MISTAKES = {
    "async def apply(ctx): pass": "`apply` cannot be async",
    "wants = ('tools',)\ndef apply(ctx): pass": "`wants` must be a tuple of services",
    "class Settings: pass\ndef apply(ctx, _): pass": "must be a subclass",
    "class Settings(Table):\n a: 'Nope' = 1\ndef apply(ctx, _): pass": "class is broken",
    "def apply(ctx): raise SystemExit(2)": "failed to start: SystemExit",
    "def apply(ctx): ctx[Tools].add(ctx)(lambda: 1)": "cannot be a tool",
    "def apply(ctx): ctx[Tools].add(print)": "with the context",
    "def apply(ctx): ctx[Tools].add(ctx, kind='write')(apply)": "`kind` is one of",
    "def odd(a: Table.__class__): ...\ndef apply(c): c[Tools].add(c)(odd)": "`odd` is left out",
    "def apply(ctx): ctx[Prompt].fact(ctx, 'f', lambda: 1 / 0)": "`f` is left out",
}


def test_no_mistake_of_a_plugins_author_is_silent_or_stops_the_agent(world):
    head = GREETER.partition("needs")[0] + "from dsh_acp.seams.prompt import Prompt\n"
    for number, source in enumerate(MISTAKES):
        world.plugin(f"p{number}", f"{head}needs = (Tools, Prompt)\n{source}")
    editor, session = world.open()
    world.turn(editor, session)
    world.turn(editor, session)
    assert [words for words in MISTAKES.values() if editor.text().count(words) != 1] == []


def test_tools_from_one_factory_keep_their_own_names(world):
    source = """
def apply(ctx, _):
    for name in ("tea", "coffee"):
        def tool(drink: str = name):
            return drink
        tool.__name__ = name
        ctx[Tools].add(ctx)(tool)
"""
    world.plugin("drinks", GREETER + source)
    assert world.turn(*world.open(), call("tea"), call("coffee")) == ["tea", "coffee"]
    assert world.model.requests[0].tool_names[-2:] == ["tea", "coffee"]
