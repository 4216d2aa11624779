"""The first edit and undo of docs/getting-started.md, in the words that the page quotes."""

from pathlib import Path

import pytest

from harness import call

PAGE = (Path(__file__).parents[2] / "docs/getting-started.md").read_text()
SOURCE = "def mean(scores):\n    return sum(scores) / len(scores)\n"


@pytest.fixture
def edited(world):
    world.write("scores.py", SOURCE)
    editor, session = world.open()
    edit = call("edit", file_path="scores.py", old_string=":\n", new_string=':\n    """Mean."""\n')
    world.turn(editor, session, edit)
    assert "Mean." in (world.workspace / "scores.py").read_text()
    return editor, session


def test_the_page_names_each_choice(edited):
    editor, _ = edited
    [question] = editor.questions()
    assert [option for option in question["options"] if f"| {option['name']} |" not in PAGE] == []


def test_the_page_quotes_the_closing_line(edited):
    editor, _ = edited
    [line] = editor.footnotes()
    assert line in PAGE


def test_undo_takes_the_edit_back(world, edited):
    editor, session = edited
    editor.prompt(session, "/undo")
    assert (world.workspace / "scores.py").read_text() == SOURCE
