"""Cards, the closing line, `/diff`, `/why` and rewind read one record of changes, and agree."""

import json
from pathlib import Path

from dsh_acp.seams.events import ToolCalled
from dsh_acp.seams.records import from_lines
from harness import call, say
from harness.rewinding import answer, bash


def test_diff_shows_the_file_that_the_card_shows(world, opened):
    editor, session = opened
    (world.workspace / "wide.txt").write_bytes("one\n".encode("utf-16"))
    (world.workspace / "next").write_bytes("two\n".encode("utf-16"))
    world.turn(editor, session, bash("cp next wide.txt; echo data > .coverage"))
    [diff] = [part for part in editor.cards()[0]["content"] if "path" in part]
    assert (diff["oldText"], diff["newText"]) == ("one\n", "two\n")
    assert "1 file changed" in editor.footnotes()[0]
    assert answer(editor, session, "/diff").strip() == (
        "- `wide.txt` (changed)\n\n"
        "```diff\n--- a/wide.txt\n+++ b/wide.txt\n@@ -1 +1 @@\n-one\n+two\n```"
    )


def test_all_else_works_with_rewind_switched_off(world):
    world.configure('mode = "auto"\n[plugins.rewind]\nenabled = false')
    editor, session = world.open()
    world.turn(editor, session, bash("echo new > a.txt"))
    assert "new\n" in [part.get("newText") for part in editor.cards()[0]["content"]]
    assert "1 file changed" in editor.footnotes()[0]
    assert "+new" in answer(editor, session, "/diff")
    assert "echo new > a.txt" in answer(editor, session, "/why a.txt:1")


def test_rows_that_need_the_record_say_so_when_it_is_switched_off(world):
    world.configure("[plugins.changes]\nenabled = false")
    lines = answer(*world.open(), "/plugins").splitlines()
    waiting = {line.split()[0] for line in lines if line.split()[1:2] == ["waiting"]}
    assert waiting == {
        *("change-cards", "closing-line", "commit", "diff", "lsp"),
        *("other-threads", "review", "rewind", "start", "why"),
    }


def test_edits_are_recorded_with_snapshots_switched_off(world):
    world.configure('mode = "auto"\n[plugins.snapshots]\nenabled = false')
    editor, session = world.open()
    world.turn(editor, session, call("write", file_path="a", content="1"), bash("touch b"))
    editor.prompt(session, "/undo")
    assert [path.name for path in world.workspace.iterdir()] == ["b"]
    assert "cover edits, but not what commands change" in editor.text()


def test_the_command_of_a_subagents_subagent_is_undone(world, opened):
    editor, session = opened
    task = call("subagent", description="Work", prompt="Work")
    world.turn(editor, session, task, task, bash("echo deep > a.txt"), say("Did."), say("Did."))
    assert (world.workspace / "a.txt").exists()
    editor.prompt(session, "/undo")
    assert not (world.workspace / "a.txt").exists()


def test_the_cards_of_a_format_1_log_have_their_command_and_kind():
    [log] = (Path(__file__).parents[1] / "fixtures/format-1").glob("*.jsonl")
    lines = map(json.loads, log.read_text().splitlines()[1:])
    cards = [r.event for r in from_lines("old", lines) if isinstance(r.event, ToolCalled)]
    commands = [card for card in cards if card.name == "bash"]
    assert commands and all(card.command == card.arguments["command"] for card in commands)
    assert [(card.name, card.restores) for card in cards if card.restores] == [
        ("/rewind", "rewind")
    ]
