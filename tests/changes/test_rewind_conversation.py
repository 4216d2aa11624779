"""Going back takes the conversation along, and all that follows from it."""

import pytest

from harness import call, together
from harness.rewinding import answer

EDIT = call("edit", file_path="a.py", old_string="one", new_string="two")
READ_BELOW = call("read", file_path="sub/b.py")


class TwoTurns:
    """The first turn reads `a.py`. The second plans, edits it, and reads in a folder below."""

    def __init__(self, world):
        self.world, self.file = world, world.write("a.py", "one\n")
        world.write("sub/AGENTS.md", "Indent with tabs.")
        world.write("sub/b.py", "b\n")
        self.editor, self.session = world.open()
        self.turn(call("read", file_path="a.py"), prompt="First wish")
        self.first_request = world.model.requests[-1]
        todo = call("todo_write", todos=[{"content": "Edit", "status": "pending"}])
        self.turn(together(todo, EDIT, READ_BELOW), prompt="Second wish")

    def turn(self, *replies, prompt="Go"):
        return self.world.turn(self.editor, self.session, *replies, prompt=prompt)

    def type(self, command):
        return answer(self.editor, self.session, command)

    def next_request(self):
        self.turn()
        return self.world.model.requests[-1]

    def crash_and_load(self):
        self.editor.crash()
        self.editor = self.world.launch()
        self.editor.reopen(self.session)


@pytest.fixture
def thread(world):
    return TwoTurns(world)


def test_undo_takes_back_the_files_the_plan_and_the_words(thread):
    assert "before turn 2" in thread.type("/undo")
    assert thread.file.read_text() == "one\n"
    assert thread.editor.updates("plan")[-1]["entries"] == []
    assert "Second wish" not in thread.next_request().text


def test_a_new_session_has_nothing_to_undo(world):
    assert "no turn" in answer(*world.open(), "/undo")


def test_rewind_without_a_good_number_shows_the_choices(thread):
    assert "1. `First wish`\n2. `Second wish`" in thread.type("/rewind")
    assert "from 1 to 2" in thread.type("/rewind 3")
    assert "`/rewind N`" in thread.type("/rewind soon")


def test_diff_shows_a_change_until_it_is_undone(thread):
    assert "-one\n+two" in thread.type("/diff")
    thread.type("/undo")
    assert "changed no file" in thread.type("/diff")


def test_a_rejected_undo_changes_nothing(thread):
    thread.editor.answer = lambda _: "reject_once"
    assert "Nothing was rewound" in thread.type("/undo")
    assert "Restore `a.py`" in str(thread.editor.questions()[-1])
    assert thread.file.read_text() == "two\n"


def test_a_file_that_was_read_in_an_undone_turn_must_be_read_again(thread):
    thread.type("/undo")
    [refusal] = thread.turn(call("write", file_path="sub/b.py", content=""))
    assert "Read sub/b.py before" in refusal


def test_a_loaded_session_shows_its_rewind(thread):
    thread.type("/undo")
    thread.crash_and_load()
    assert "> Rewound the files and conversation to before turn 2" in thread.editor.text()


def test_a_loaded_session_goes_on_from_before_the_undone_turn(world, thread):
    thread.type("/undo")
    thread.crash_and_load()
    assert thread.turn(EDIT, READ_BELOW)[0] == "Changed a.py."
    first, sent = thread.first_request.history, world.model.requests[-1]
    assert sent.history[: len(first)] == first
    assert "Second wish" not in sent.text and sent.text.count("Indent with tabs") == 1


def test_a_mode_that_was_chosen_since_outlasts_an_undo_and_a_load(thread):
    thread.editor.choose(thread.session, "mode", "auto")
    thread.type("/undo")
    thread.crash_and_load()
    assert thread.turn(EDIT) == ["Changed a.py."] and not thread.editor.questions()


def test_a_new_turn_ends_the_chance_to_redo(thread):
    thread.type("/undo")
    thread.turn()
    assert "no rewind to take back" in thread.type("/redo")


def test_the_files_can_go_back_without_the_conversation(thread):
    thread.type("/rewind 2 FILES")
    assert thread.file.read_text() == "one\n" and "Second wish" in thread.next_request().text


def test_the_conversation_can_go_back_without_the_files(thread):
    for command in ("/rewind 2 files", "/redo", "/undo conversation"):
        thread.type(command)
    assert "Second wish" not in thread.next_request().text and thread.file.read_text() == "two\n"


def test_the_files_of_a_forgotten_turn_still_go_back_with_an_earlier_one(thread):
    thread.type("/undo conversation")
    thread.turn()
    thread.type("/rewind 1 files")
    assert "First wish" in thread.next_request().text and thread.file.read_text() == "one\n"
