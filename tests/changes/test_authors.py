"""Nobody is blamed for another's change, and no rewind takes it back unasked."""

import pytest

from dsh_plugins.changes.record.authors import only_checks
from harness import call, say
from harness.rewinding import Gate, answer, bash, commit_all, tree


def text(world, name):
    return (world.workspace / name).read_text()


def files(world):
    return set(tree(world.workspace, without="node_modules"))


@pytest.mark.parametrize(
    ("line", "is_check"),
    [
        ("pytest -q", True),
        ("cd api && CI=1 uv run pytest 2>&1 | tail -5", True),
        ("npm run build && npm test", True),
        ("sed -i s/a/b/ x.py && pytest", False),
        ("echo x > a.py; pytest", False),
        ("python3 migrate.py", False),
        ("sleep 5", False),
    ],
)
def test_what_counts_as_only_a_check(line, is_check):
    assert only_checks(line) == is_check


def test_what_the_user_saves_while_tests_run_is_named_and_takes_one_more_step(world):
    gate = Gate(world)
    world.write("Makefile", f"test:\n\t{gate.line}\n")
    world.write("a.py", "old\n")
    editor, session = world.open("--mode", "auto")
    world.model.script(bash("touch ours"), bash("make test"), say("Done."))
    turn = editor.start_prompt(session, "Go")
    gate.wait()
    world.write("a.py", "the user's own line\n")
    world.write("mine.md", "")
    gate.open()
    turn.result(20)
    [line] = editor.footnotes()
    assert line.startswith("○ 1 file changed.") and "`a.py`, `mine.md` changed while a" in line
    assert "may have written it" in answer(editor, session, "/why a.py:1")
    assert "while a command ran: `a.py`, `mine.md`" in answer(editor, session, "/undo")
    assert files(world) == {"Makefile", "a.py", "mine.md"}
    editor.prompt(session, "/undo rest")
    assert files(world) == {"Makefile", "a.py"} and text(world, "a.py") == "old\n"
    assert "changed no file" in answer(editor, session, "/diff")


def test_beside_a_job_the_agents_own_work_is_undone_and_the_users_is_not(world):
    world.write("a.py", "old\n")
    editor, session = world.open("--mode", "auto")
    world.turn(
        editor, session, bash("python3 -c 'import time; time.sleep(99)'", run_in_background=True)
    )
    world.write("a.py", "the user's\n")
    write = call("write", file_path="b.py", content="new\n")
    world.turn(editor, session, bash("echo more >> a.py"), write)
    assert editor.footnotes() == ["○ 2 files changed. Nothing was run after the last change."]
    editor.prompt(session, "/undo")
    assert files(world) == {"a.py"} and text(world, "a.py") == "the user's\n"


def beside_a_command(world, theirs, apart, ours="touch ours"):
    """A second session has a turn while the first one's command runs."""
    gate = Gate(world)
    editor, slow = world.open("--mode", "auto")
    second = world.launch("--mode", "auto") if apart else editor
    other = second.new_session()
    world.model.script(bash(f"{ours}; {gate.line}"))
    turn = editor.start_prompt(slow, "Wait")
    gate.wait()
    world.turn(second, other, *theirs)
    world.model.script(say("Done."))
    gate.open()
    turn.result(20)
    return (editor, slow), (second, other)


@pytest.mark.parametrize("apart", [True, False])
def test_no_rewind_touches_what_another_session_edited(world, apart):
    write = call("write", file_path="new/theirs", content="x")
    first, second = beside_a_command(world, [write], apart)
    assert first[0].footnotes()[-1].startswith("○ 1 file changed")
    for prompt in ("/undo", "/undo rest"):
        answer(*first, prompt)
        assert files(world) == {"new", "new/theirs"}
    answer(*second, "/undo")
    assert files(world) == set()


def test_a_file_that_both_wrote_is_left_alone_and_its_first_version_is_recovered(world):
    world.write("a", "old\n")
    theirs = [call("read", file_path="a"), call("write", file_path="a", content="theirs\n")]
    first, _ = beside_a_command(world, theirs, True, ours="echo ours > a")
    assert "another session changed them" in answer(*first, "/undo")
    answer(*first, "/undo rest")
    answer(*first, "/recover a")
    assert (text(world, "a"), text(world, "a.recovered-1")) == ("theirs\n", "old\n")


def test_a_change_during_two_sessions_commands_is_claimed_by_neither(world):
    first, second = beside_a_command(world, [bash("touch either")], True)
    assert "while a command ran: `either`" in answer(*first, "/undo")
    assert "while a command ran: `either`" in answer(*second, "/undo")
    assert files(world) == {"either"}


def test_a_command_that_was_killed_in_another_window_casts_no_doubt_on_ours(world):
    gate = Gate(world)
    killed, session = world.open("--mode", "auto")
    world.model.script(bash(gate.line))
    killed.start_prompt(session, "Wait")
    gate.wait()
    killed.crash()
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, bash("touch ours"))
    assert "Deleted `ours`" in answer(editor, session, "/undo")


def test_lines_keep_their_authors_through_a_stash(world):
    world.write("a.py", "first = 1\n")
    commit_all(world)
    world.write("a.py", "first = 1\nx = 2\n")
    editor, session = world.open("--mode", "auto")
    edit = call("edit", file_path="a.py", old_string="x = 2\n", new_string="x = 2\ny = 3\n")
    world.turn(editor, session, call("read", file_path="a.py"), edit, prompt="Add y")
    world.turn(editor, session, bash("git stash"), bash("git stash pop"))
    assert "did not write this line" in answer(editor, session, "/why a.py:2")
    assert "Add y" in answer(editor, session, "/why a.py:3")


def test_a_line_from_a_command_in_an_ignored_folder_is_traced(world):
    world.write(".gitignore", "out/\n")
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, bash("mkdir out; echo made > out/a"))
    assert "appeared while the agent's command ran" in answer(editor, session, "/why out/a:1")
