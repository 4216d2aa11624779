"""An editor that does not do what it says, or says nothing."""

import pytest

from harness import Editor, call, together, wait_for

REMINDER = "context/reminder"
READ = call("read", file_path="a.txt")
EDIT = call("edit", file_path="a.txt", old_string="old", new_string="new")


class Dropping(Editor):
    def _serve(self, method, params):
        return {"result": {}} if method == "fs/write_text_file" else super()._serve(method, params)


class NotSaving(Editor):
    def _serve(self, method, params):
        if method != "fs/write_text_file":
            return super()._serve(method, params)
        self.buffers[params["path"]] = params["content"]
        return {"result": {}}


class FallingSilent(Editor):
    def _serve(self, method, params):
        is_silent = method.startswith("fs/") and self.calls("fs/write_text_file")
        return None if is_silent else super()._serve(method, params)


def begin(world, kind):
    world.write("a.txt", "old\n")
    editor = world.start("--mode", "auto", kind=kind, buffers={})
    editor.initialize()
    return editor, editor.new_session()


@pytest.mark.parametrize("change", [EDIT, call("write", file_path="a.txt", content="new\n")])
def test_a_save_that_the_editor_drops_is_a_failure(world, change):
    results = world.turn(*begin(world, Dropping), READ, change)
    assert "the file is as it was" in results[1]


def test_a_new_file_that_the_editor_drops_is_written_past_it(world):
    world.turn(*begin(world, Dropping), call("write", file_path="b.txt", content="new\n"))
    assert (world.workspace / "b.txt").read_text() == "new\n"


def test_text_that_the_editor_takes_without_saving_reaches_the_disk(world):
    assert world.turn(*begin(world, NotSaving), READ, EDIT)[1] == "Changed a.txt."
    assert (world.workspace / "a.txt").read_text() == "new\n"


def test_stop_asks_nothing_more_of_a_silent_editor(world):
    editor, session = begin(world, FallingSilent)
    world.model.script(together(READ, EDIT))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: editor.calls("fs/write_text_file"))
    reads = len(editor.calls("fs/read_text_file"))
    editor.cancel(session)
    assert turn.result(30)["stopReason"] == "cancelled"
    assert len(editor.calls("fs/read_text_file")) == reads


def test_stop_takes_a_half_made_patch_back_past_a_silent_editor(world):
    class SavingInSilence(FallingSilent):
        def _serve(self, method, params):
            if method == "fs/write_text_file":
                Editor._serve(self, method, params)
            return super()._serve(method, params)

    editor, session = begin(world, SavingInSilence)
    patch = "*** Update File: a.txt\n@@\n-old\n+new\n*** Add File: b.txt\n+b\n"
    world.model.script(READ, call("apply_patch", input=f"*** Begin Patch\n{patch}*** End Patch"))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: (world.workspace / "a.txt").read_text() == "new\n")
    editor.cancel(session)
    assert turn.result(30)["stopReason"] == "cancelled"
    assert (world.workspace / "a.txt").read_text() == "old\n"


def test_a_silent_editor_is_waited_for_once_and_the_user_is_told(world):
    class NotReading(Editor):
        def _serve(self, method, params):
            return None if method == "fs/read_text_file" else super()._serve(method, params)

    editor, session = begin(world, NotReading)
    assert world.turn(editor, session, EDIT) == ["Changed a.txt."]
    assert len(editor.calls("fs/read_text_file")) == 1
    assert "did not answer" in editor.text()


def test_a_read_error_is_not_taken_for_the_removal_of_unsaved_text(world):
    editor, session = begin(world, Editor)
    editor.buffers[str(world.workspace / "a.txt")] = "old\nunsaved\n"
    world.turn(editor, session, READ)
    editor.buffers = None  # it now answers with errors
    [result] = world.turn(editor, session, EDIT)
    assert "does not answer" in result and (world.workspace / "a.txt").read_text() == "old\n"
    assert not any(each["source"] == "changed files" for each in world.log(session, REMINDER))


def test_a_write_that_lands_after_stop_can_be_undone(world):
    class Slow(Editor):
        def _serve(self, method, params):
            return None if method == "fs/write_text_file" else super()._serve(method, params)

    editor, session = begin(world, Slow)
    world.model.script(EDIT)
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: editor.calls("fs/write_text_file"))
    editor.cancel(session)
    turn.result(30)
    file = world.write("a.txt", "new\n")
    editor.__class__ = Editor
    editor.prompt(session, "/undo")
    assert file.read_text() == "old\n"
