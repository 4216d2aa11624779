"""`apply_patch`, and what every edit of several files shares."""

import json

import pytest

from harness import call

PATCH = """\
*** Begin Patch
*** Add File: new/made.txt
+made
*** Update File: kept.txt
@@
-one
+two
*** Update File: run.sh
*** Move to: bin/run.sh
@@
-old
+new
*** Delete File: gone.txt
*** End Patch"""
BEFORE = {"kept.txt": "one\n", "run.sh": "old\n", "gone.txt": "bye\n"}
AFTER = {"kept.txt": "two\n", "bin/run.sh": "new\n", "new/made.txt": "made\n"}


@pytest.fixture
def tree(world):
    for name, content in BEFORE.items():
        world.write(name, content)
    (world.workspace / "run.sh").chmod(0o755)
    root = world.workspace
    return lambda: {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def test_a_patch_is_one_dialog_with_its_diffs_and_is_undone_as_one(world, tree):
    editor, session = world.open()
    world.turn(editor, session, call("apply_patch", input=PATCH))
    assert tree() == AFTER
    assert (world.workspace / "bin/run.sh").stat().st_mode & 0o777 == 0o755
    [question] = editor.questions()
    content = question["toolCall"]["content"]
    assert [part["type"] for part in content].count("diff") == 4
    assert "Delete `gone.txt`" in json.dumps(content)
    editor.prompt(session, "/undo")
    assert tree() == BEFORE


def test_a_here_document_is_a_patch_and_not_a_command(world, tree):
    editor, session = world.open()
    line = f"cd '{world.workspace}' && apply_patch <<'EOF'\n{PATCH}\nEOF\ntouch after"
    [result] = world.turn(editor, session, call("bash", command=line, workdir="elsewhere"))
    assert "The commands after the patch did not run" in result
    assert tree() == AFTER and editor.cards()[0]["kind"] == "edit"


def test_a_hunk_that_misses_changes_no_file(world, tree):
    editor, session = world.open()
    [result] = world.turn(editor, session, call("apply_patch", input=PATCH.replace("-old", "-x")))
    assert result.startswith("Nothing was changed. run.sh: These lines were not found")
    assert tree() == BEFORE and not editor.questions()


def test_a_write_that_fails_takes_the_earlier_ones_back(world, tree):
    editor, session = world.open()
    through_a_file = PATCH.replace("bin/run.sh", "new/made.txt/run.sh")
    [result] = world.turn(editor, session, call("apply_patch", input=through_a_file))
    assert result.endswith("No file is changed.")
    assert tree() == BEFORE and not (world.workspace / "new").exists()


def test_a_hook_is_asked_about_each_file(world, tree):
    guard = """grep -q '"file_path": *"[^"]*gone.txt"' && { echo Keep it >&2; exit 2; }; true"""
    hooks = {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": guard}]}]}
    world.write(world.user_home / ".claude/settings.json", json.dumps({"hooks": hooks}))
    editor, session = world.open()
    assert "Keep it" in world.turn(editor, session, call("apply_patch", input=PATCH))[0]
    assert tree() == BEFORE


def test_only_the_models_that_know_it_are_offered_it(world):
    world.env |= {"OPENAI_API_KEY": "sk-scripted", "OPENAI_BASE_URL": world.model.url}
    editor, session = world.open()
    for model, is_offered in [("deepseek/deepseek-chat", False), ("openai/gpt-5.4", True)]:
        editor.choose(session, "model", model)
        world.turn(editor, session)
        assert ("apply_patch" in world.model.requests[-1].tool_names) == is_offered
