"""Which prompt and call made a line."""

import shutil
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from dsh_plugins.changes.why.tracing import find
from harness import Reply, call

SOURCE = "def mean(scores):\n    return sum(scores) / len(scores)\n"
GUARD = "    assert scores, 'no scores'\n"


def guard(world, editor, session):
    world.write("a.py", SOURCE)
    edit = call("edit", file_path="a.py", old_string="    return", new_string=f"{GUARD}    return")
    explained = Reply(text=["An empty list divides by zero."], calls=edit.calls)
    world.turn(editor, session, call("read", file_path="a.py"), explained, prompt="Guard the mean")


def why(editor, session, place):
    shown = len(editor.text())
    editor.prompt(session, f"/why {place}")
    return editor.text()[shown:]


def test_an_edit_of_another_session_after_the_line_has_moved(world, opened):
    editor, session = opened
    guard(world, editor, session)
    file = world.workspace / "a.py"
    file.write_text(f"import math\n\n{file.read_text()}")
    other = editor.new_session()
    told = why(editor, other, "a.py:4")
    for fact in (
        f"turn 1 of session `{session}`",
        "Guard the mean",
        "Edit a.py",
        "divides by zero",
    ):
        assert fact in told
    assert "did not write this line" in why(editor, other, "a.py:1")
    assert "did not write this line" in why(editor, other, "a.py:5")


def test_a_command_from_the_terminal_in_a_folder_below(world, opened):
    editor, session = opened
    world.write("src/a.py", SOURCE)
    world.turn(editor, session, call("bash", command="sed -i s/mean/average/ src/a.py"))
    told = world.run("sessions", "why", "a.py:1", cwd=world.workspace / "src").stdout
    assert "**Command:** `sed -i s/mean/average/ src/a.py`" in told and session in told


def test_a_line_keeps_its_author_when_its_file_is_renamed(world, opened):
    editor, session = opened
    guard(world, editor, session)
    world.turn(editor, session, call("bash", command="mv a.py b.py"), prompt="Rename it")
    told = why(editor, session, "b.py:2")
    assert "Guard the mean" in told and "then in `a.py`" in told
    (world.workspace / "b.py").rename(world.workspace / "c.py")
    assert "Guard the mean" in why(editor, session, "c.py:2")


def test_a_rewound_turn_is_said_to_be(world, opened):
    editor, session = opened
    guard(world, editor, session)
    editor.prompt(session, "/undo conversation")
    assert "That turn was later rewound." in why(editor, session, "a.py:2")


def test_a_line_that_a_rewind_put_back_is_not_the_agents(world, opened):
    editor, session = opened
    world.write("a.py", SOURCE)
    world.turn(editor, session, call("bash", command="sed -i s/mean/average/ a.py"))
    editor.prompt(session, "/undo")
    told = why(editor, session, "a.py:1")
    assert "did not write this line" in told and "a rewind put it back" in told


def test_a_fork_takes_no_credit_and_a_deleted_session_is_forgotten(world, opened):
    editor, session = opened
    guard(world, editor, session)
    fork = world.run("sessions", "fork", session).stdout.strip()
    asking = editor.new_session()
    assert session in why(editor, asking, "a.py:2")
    for id in (session, fork):
        editor.request("session/delete", sessionId=id)
    assert "No session here has changed" in why(editor, asking, "a.py:2")


def test_bad_places(world, opened):
    editor, session = opened
    world.write("a.py", SOURCE)
    assert "as in `src/app.py:12`" in why(editor, session, "a.py")
    assert "ends at line 2" in why(editor, session, "a.py:3")
    assert "Cannot read b.py" in why(editor, session, "b.py:3")


def test_a_session_of_the_first_release(world, opened):
    editor, session = opened
    world.turn(editor, session)
    fixture, folder = (
        Path(__file__).parents[1] / "fixtures/format-1",
        world.log_file(session).parent,
    )
    [log] = fixture.glob("*.jsonl")
    shutil.copytree(fixture / log.stem, folder / log.stem)
    (folder / log.name).write_text(log.read_text().replace("/project", str(world.workspace), 1))
    world.write("greet.py", 'print("你好")\n')
    told = why(editor, session, "greet.py:1")
    assert "Greet in Chinese" in told and "a rewind put it back" in told


@given(st.lists(st.sampled_from(["", "}", "a = 1", "a long repeated line"])), st.data())
def test_a_line_is_only_ever_found_as_the_same_line(lines, data):
    lines = [*lines, "the one and only line"]
    other = data.draw(st.permutations(lines))
    assert find(lines, len(lines) - 1, other) == other.index(lines[-1])
    for index, line in enumerate(lines):
        found = find(lines, index, other)
        assert found is None or other[found] == line
