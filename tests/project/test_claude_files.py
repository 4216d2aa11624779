"""The finer points of skills, rules and agent files."""

import pytest

from dsh_acp.lib import frontmatter
from dsh_plugins.project.skills.expansion import Arguments
from harness import call, say

RUNS_ON = """---
name: tester
description: Use it to test. Examples:

<example>
Context: The user wrote code
user: "Test it"
</example>
color: red
tools: Read, Grep
---
Test well."""


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("Swap $0 for $1.", "Swap clay for sand."),
        ("Swap $1 for $2.", "Swap clay for sand."),
        ("Take $ARGUMENTS[1] and $ARGUMENTS[2].", "Take sand and $ARGUMENTS[2]."),
        ("Take $1 at $0.50.", "Take clay at $0.50."),
        ("Take $1.\n```sh\necho $0\n```", "Take clay.\n```sh\necho $0\n```"),
    ],
)
def test_numbered_arguments(text, filled):
    assert Arguments("clay sand", text).fill(text) == filled


def test_named_arguments():
    text = "Swap $old for $new in $HOME."
    assert Arguments("clay sand", text, ["old", "new"]).fill(text) == "Swap clay for sand in $HOME."


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_description_that_runs_on_keeps_the_fields_after_it(ending):
    fields, text = frontmatter.parse(RUNS_ON.replace("\n", ending).encode())
    assert (fields["name"], fields["tools"], text) == ("tester", "Read, Grep", "Test well.")


def test_many_broken_agents_give_one_notice_and_doctor_names_each(world):
    world.write(".claude/agents/tester.md", RUNS_ON)
    for number in range(5):
        world.write(f".claude/agents/broken{number}.md", "---\nname: [\n---")
    editor, session = world.open()
    task = call("subagent", description="Test", prompt="Test", agent="tester")
    world.turn(editor, session, task, say("Tested"))
    assert set(world.model.requests[1].tool_names) == {"read", "grep"}
    assert "5 agent files are skipped" in editor.text() and "broken0" not in editor.text()
    assert world.run("doctor").stdout.count("warn agent") == 5


def test_a_rule_with_paths_comes_when_such_a_file_is_first_touched(world, told):
    world.write(".claude/rules/api.md", '---\npaths: "lib/*, src/**/*.{ts,tsx}"\n---\nAPI-RULE')
    for name in ("src/api/a.ts", "src/api/a.py"):
        world.write(name, "1")
    editor, session = world.open()
    world.turn(editor, session, call("read", file_path="src/api/a.py"))
    assert "API-RULE" not in told()
    world.turn(editor, session, call("read", file_path="src/api/a.ts"))
    world.turn(editor, session)
    assert told().count("API-RULE") == 1


@pytest.mark.parametrize(
    ("folder", "trusted", "questions"), [(".claude", 1, 0), (".claude", 0, 1), (".agents", 1, 1)]
)
def test_allowed_tools_need_trust_and_last_for_the_turn(world, folder, trusted, questions):
    world.write(f"{folder}/commands/note.md", "---\nallowed-tools: Read, Edit(*.md)\n---\nWrite.")
    editor, session = world.open()
    if trusted:
        editor.prompt(session, "/trust")
    world.turn(editor, session, call("write", file_path="a.md", content="1"), prompt="/note")
    assert len(editor.questions()) == questions
    world.turn(editor, session, call("write", file_path="b.md", content="1"))
    assert len(editor.questions()) == questions + 1


def test_a_link_to_a_folder_that_only_looks_protected_allows_nothing(world):
    file = world.write(
        world.root / "elsewhere/.claude/note.md", "---\nallowed-tools: Edit\n---\nGo."
    )
    (world.workspace / ".agents").mkdir()
    (world.workspace / ".agents/commands").symlink_to(file.parent)
    editor, session = world.open()
    editor.prompt(session, "/trust")
    world.turn(editor, session, call("write", file_path="a.md", content="1"), prompt="/note")
    assert "Go." in world.model.requests[-1].text and len(editor.questions()) == 1


def test_a_skills_model_lasts_for_the_turn(world):
    world.write(".claude/commands/quick.md", "---\nmodel: deepseek/small\n---\nBe quick.")
    editor, session = world.open()
    for prompt in ("Go", "/quick", "Go"):
        world.turn(editor, session, prompt=prompt)
    usual, quick, after = (request.body["model"] for request in world.model.requests)
    assert quick == "small" and after == usual != quick
