"""What the model is told, with a prompt, of what happened without it."""

from harness import call, say, wait_for
from harness.zed_like import ZedLike

READ = call("read", file_path="a.txt")
EDIT = call("edit", file_path="a.txt", old_string="two", new_string="TWO")


def news(world, editor, session):
    """What a new prompt adds to the history, which must only grow."""
    before = world.model.requests[-1].history
    world.turn(editor, session, prompt="Next")
    after = world.model.requests[-1].history
    assert after[: len(before)] == before
    return "\n".join(str(m["content"]) for m in after[len(before) :] if m["role"] == "user")


def test_a_rejected_edit_is_told_once(world, opened):
    editor, session = opened
    world.write("a.txt", "one\ntwo\n")
    world.turn(editor, session, READ, EDIT)
    world.write("a.txt", "one\ntwo\n")
    assert "a.txt:\n@@ -1,2 +1,2 @@\n one\n-TWO\n+two" in news(world, editor, session)
    assert news(world, editor, session) == "Next"


def test_unsaved_text_counts(world):
    editor = world.start(kind=ZedLike)
    editor.initialize()
    session, file = editor.new_session(), world.write("a.txt", "one\n")
    world.turn(editor, session, READ)
    editor.type(file, "one\ntyped\n")
    assert "+typed" in news(world, editor, session)


def test_its_own_command_is_no_news(world, opened):
    editor, session = opened
    world.write("a.txt", "one\n")
    world.turn(editor, session, READ, call("bash", command="echo more >> a.txt"))
    assert news(world, editor, session) == "Next"


def test_a_deletion_and_a_long_change_are_told_in_few_words_after_a_reload(world, opened):
    editor, session = opened
    world.write("a.txt", "one\n")
    world.write("b.txt", "one\n")
    world.turn(editor, session, READ, call("read", file_path="b.txt"))
    editor.crash()
    (world.workspace / "a.txt").unlink()
    world.write("b.txt", "line\n" * 5000)
    editor = world.launch()
    editor.reopen(session)
    told = news(world, editor, session)
    assert "a.txt was deleted." in told and "b.txt has changed." in told and len(told) < 500


def test_a_file_that_became_a_link_is_not_quoted(world, opened):
    editor, session = opened
    file = world.write("a.txt", "one\n")
    world.turn(editor, session, READ)
    file.unlink()
    file.symlink_to(world.write(world.root / "outside", "private\n"))
    told = news(world, editor, session)
    assert "a.txt has changed." in told and "private" not in told


def test_the_part_of_a_stopped_reply_that_the_user_saw(world, opened):
    editor, session = opened
    options = [f"{n}. option {n}\n" for n in range(1, 200)]
    world.model.script(say(*options, reasoning="half a thought", pause=0.05))
    turn = editor.start_prompt(session, "List the options")
    assert wait_for(lambda: "option 3" in editor.text())
    editor.cancel(session)
    turn.result(30)
    seen = editor.text()
    told = news(world, editor, session)
    assert f"{seen}\n</system-reminder>" in told and "half a thought" not in told
    assert "option" not in news(world, editor, session)
