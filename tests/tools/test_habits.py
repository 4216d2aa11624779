"""Calls as real models write them: taken where they have one meaning, and refused otherwise."""

import json

import pytest

from dsh_acp.seams.messages import AssistantMessage
from dsh_plugins.llm.stray_calls import has_stray_call
from harness import Reply, call, say

PLUGIN = '''
from dsh_acp.seams.tools import Tools

needs = (Tools,)

def apply(ctx):
    @ctx[Tools].add(ctx, kind="{kind}")
    async def shred(names: list[str]) -> str:
        """Shred files."""
        return f"Shredded {{names}}."
'''


def test_other_names_reach_the_card_as_the_call_that_runs(world):
    top, inner = world.write("stamp.txt", ""), world.write("shed/stamp.txt", "")
    world.write("a.txt", "Alpha Alpha\n")
    editor, session = world.open()
    _, found, changed, read, listed = world.turn(
        editor,
        session,
        call("Bash", cmd="rm stamp.txt", cwd="shed", timeout=5000),
        call("Grep", pattern="alpha", glob="*.txt", **{"-i": True, "-n": True}),
        call("edit", filePath="a.txt", oldString="Alpha", newText="b", replaceAll="True"),
        call("read_file", path="a.txt", offset=-1),
        call("ls"),
    )
    assert top.exists() and not inner.exists()
    assert (found, changed, read) == ("a.txt:1:Alpha Alpha", "Changed a.txt.", "1\tb b")
    assert listed == "a.txt\nshed/\nstamp.txt"
    as_it_runs = {"command": "rm stamp.txt", "workdir": "shed", "timeoutMs": 5000}
    assert editor.questions()[0]["toolCall"]["rawInput"] == as_it_runs


def test_a_value_is_converted_when_it_has_one_meaning(world):
    todos = [{"content": "Count", "status": "pending", "activeForm": "Counting"}]
    editor, session = world.open()
    results = world.turn(
        editor,
        session,
        call("TodoWrite", todos=json.dumps(todos)),
        call("update_plan", plan=[{"step": "Count", "status": "completed"}], explanation="Done"),
        Reply(calls=[("bash", json.dumps({"command": "echo twice"}))]),
        call("shell", command=["echo", "a  b"]),
        call("write", file_path="a.json", content={"é": [1]}),
        call("write", file_path="a.txt", content={"é": [1]}),
    )
    assert results[:5] == ["Saved.", "Saved.", "twice", "a  b", "Created a.json."]
    assert json.loads((world.workspace / "a.json").read_text()) == {"é": [1]}
    assert "Expected `str`" in results[5]


def test_an_argument_is_never_dropped_in_silence(world):
    world.plugin("shredder", PLUGIN.format(kind="other"))
    editor, session = world.open()
    ours, plugins, nested, twice, hint = world.turn(
        editor,
        session,
        call("bash", command="touch made", dry_run=True),
        call("shred", names='["a"]', passes=3),
        call("todo_write", todos=[{"content": "a", "status": "pending", "owner": "me"}]),
        call("bash", command="touch made", workdir=".", cwd="shed"),
        call("exec_command", cmd="echo ran", max_output_tokens=100),
    )
    assert "`bash` has no `dry_run`. It takes `command`, " in ours
    assert plugins == "Nothing was done: `shred` has no `passes`. It takes `names`."
    assert "has no `owner`" in nested and "second value" in twice
    assert hint == "ran\n(No effect here: `max_output_tokens`.)"
    assert not (world.workspace / "made").exists()


@pytest.mark.parametrize("kind", ["edit", "delete", "move", "execute"])
def test_a_tool_of_a_kind_that_changes_things_is_an_effect(world, kind):
    world.plugin("shredder", PLUGIN.format(kind=kind))
    editor, session = world.open()
    assert world.turn(editor, session, call("shred", names='["a"]')) == ["Shredded ['a']."]
    assert len(editor.questions()) == 1
    editor.choose(session, "mode", "read-only")
    assert world.turn(editor, session, call("shred", names=["a"]))[0].startswith("Refused")


HERMES = '<tool_call>\n{"name": "bash", "arguments": {"command": "touch made"}}\n</tool_call>'


@pytest.mark.parametrize(
    ("text", "reasoning", "is_stray"),
    [
        (f"Let me look.\n{HERMES}", "", True),
        ("<tool_call>read<arg_key>path</arg_key>", "", True),
        ("<function=read>\n<parameter=path>a</parameter>\n</function>", "", True),
        ('[TOOL_CALLS]read[ARGS]{"path": "a"}', "", True),
        ("<\uff5ctool\u2581calls\u2581begin\uff5c>", "", True),
        ("", f"I should look. {HERMES}", True),
        ("It is fixed.", f"I might write {HERMES} but need not.", False),
        (f"Qwen writes:\n```xml\n{HERMES}\n```", "", False),
        ("The parser looks for `<function=read>` and for the <tool_call> tag.", "", False),
    ],
)
def test_markup_is_told_from_a_quotation(text, reasoning, is_stray):
    assert has_stray_call(AssistantMessage("m", text, reasoning)) == is_stray


def test_a_call_left_as_markup_is_asked_for_again_twice_and_never_run(world):
    editor, session = world.open()
    world.model.script(say(HERMES), call("bash", command="true"), *[say(HERMES)] * 3)
    assert editor.prompt(session, "Go") == "end_turn"
    assert len(world.model.requests) == 5
    assert "written as text" in world.model.requests[1].text
    assert "(2 of 2)" in editor.text() and "keeps writing its tool calls" in editor.text()
    assert not (world.workspace / "made").exists()
