"""An edit or a rewind that a full disk, a dropped link or a kill cuts short can be taken back."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from harness import AgentError, Editor, call, need, need_sandbox, say, wait_for
from harness.rewinding import answer, bash

KB = 1024
PATCH = (
    "*** Begin Patch\n*** Update File: a\n@@\n-old\n+new\n"
    "*** Update File: b\n@@\n-old\n+cut here\n*** Add File: new/c\n+new\n*** End Patch"
)


def with_small_disk(world, folder, size):
    """Starts the agent with a tmpfs at `folder`. Returns the editor, and our way into the tmpfs."""
    need_sandbox("bubblewrap")
    folder.mkdir(exist_ok=True)
    prefix = ["bwrap", "--dev-bind", "/", "/", "--size", str(size), "--tmpfs", folder]
    editor = world.start(
        "--mode", "full-access", kind=lambda command, *rest: Editor([*prefix, *command], *rest)
    )
    editor.initialize()
    return editor, Path(f"/proc/{editor.family()[1]}/root{folder}")


def fill(disk, leaving):
    space = os.statvfs(disk)
    filler = disk / "filler"
    filler.write_bytes(bytes(space.f_bavail * space.f_frsize - leaving))
    return filler


def use_target(world, prefix):
    far = world.root / "far"
    far.mkdir()
    world.configure(f'target = "box"\n[targets.box]\nprefix = {json.dumps(prefix)}\npath = "{far}"')
    return far


@pytest.mark.parametrize("room", [100 * KB, 450 * KB])
def test_an_edit_with_a_full_home_is_not_made_or_can_be_undone(world, room):
    old = "old\n" + "text\n" * 40_000
    file = world.write("a", old)
    editor, home = with_small_disk(world, world.home, 4096 * KB)
    session = editor.new_session()
    world.turn(editor, session)
    filler = fill(home, leaving=room)
    world.model.script(call("edit", file_path="a", old_string="old", new_string="new"))
    with pytest.raises(AgentError, match="No space left"):
        editor.prompt(session, "Edit")
    filler.unlink()
    if room > len(old):
        assert file.read_text().startswith("new")
        assert "-old\n+new" in answer(editor, session, "/diff")
        assert "Put back `a`" in answer(editor, session, "/undo")
    assert file.read_text() == old


@pytest.mark.parametrize("formatted", [False, True])
def test_an_edit_during_which_the_agent_is_killed_can_be_undone(world, formatted):
    class DiesOnSaving(Editor):
        def _serve(self, method, params):
            reply = super()._serve(method, params)
            return None if method == "fs/write_text_file" else reply

    file = world.write("a", "old\n")
    editor = world.start(kind=DiesOnSaving, buffers={})
    editor.initialize()
    session = editor.new_session()
    world.model.script(call("edit", file_path="a", old_string="old", new_string="new"))
    editor.start_prompt(session, "Edit")
    assert wait_for(lambda: file.read_text() == "new\n")
    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    if formatted:  # which cannot be told from a change of the user's
        file.write_text("NEW\n")
        assert "`a`" in answer(editor, session, "/undo") and file.read_text() == "NEW\n"
    assert "Put back `a`" in answer(editor, session, "/undo rest" if formatted else "/undo")
    assert file.read_text() == "old\n"


@pytest.fixture
def link(world):
    """A target whose link drops once a line that holds `cut here` is sent, and stays down."""
    down = world.root / "down"
    relay = (
        f'while IFS= read -r line; do case $line in "cut here") [ -e "{down}.once" ] || '
        f'{{ touch "{down}" "{down}.once"; kill -9 $$; exit; }};; esac; '
        'printf "%s\\n" "$line"; done'
    )
    route = f'[ -e "{down}" ] && exit 1; exec "$@" < <(exec 2>&-; {relay})'
    return use_target(world, [need("bash"), "-c", route, "-"]), down


@pytest.mark.parametrize("reopened", [False, True])
def test_a_patch_that_a_dropped_link_cuts_off_is_told_truly_and_undone(world, link, reopened):
    far, down = link
    a, b = (world.write(far / name, "old\n") for name in "ab")
    editor, session = world.open("--mode", "auto")
    [result] = world.turn(editor, session, call("apply_patch", input=PATCH))
    assert "could not be put back: a. May or may not be changed: b. No other" in result
    assert (a.read_text(), b.read_text()) == ("new\n", "old\n")
    assert "1 file edited" in editor.footnotes()[-1]
    down.unlink()
    if reopened:
        editor.crash()
        editor = world.launch()
        editor.reopen(session)
    said = answer(editor, session, "/undo")
    assert "Put back `a`." in said and "Not undone" not in said
    assert a.read_text() == "old\n" and not (far / "new").exists()


def test_a_rewind_that_a_dropped_link_cuts_off_can_be_taken_back_and_finished(world, link):
    far, down = link
    a, b = world.write(far / "a", "old\n"), world.write(far / "deep/b", "cut here\n")
    editor, session = world.open("--mode", "auto")
    world.turn(
        editor,
        session,
        call("edit", file_path="a", old_string="old", new_string="new"),
        call("edit", file_path="deep/b", old_string="cut here", new_string="new"),
    )
    assert "A rewind was interrupted. Put back `a`." in answer(editor, session, "/undo")
    down.unlink()
    answer(editor, session, "/redo")
    assert (a.read_text(), b.read_text()) == ("new\n", "new\n")
    answer(editor, session, "/undo")
    assert (a.read_text(), b.read_text()) == ("old\n", "cut here\n")


def test_a_rewind_on_a_full_disk_deletes_nothing_and_can_be_finished(world):
    editor, workspace = with_small_disk(world, world.workspace, 1024 * KB)
    text = "text\n" * 60_000
    (workspace / "a").write_text(text)
    session = editor.new_session()
    world.turn(editor, session, bash("gzip a"))
    filler = fill(workspace, leaving=8 * KB)
    assert "A rewind was interrupted" in answer(editor, session, "/undo")
    assert "No space left on device" in str(editor.cards()[-1])
    assert sorted(os.listdir(workspace)) == ["a.gz", "filler"]
    filler.unlink()
    answer(editor, session, "/undo")
    assert os.listdir(workspace) == ["a"] and (workspace / "a").read_text() == text


@pytest.mark.parametrize("where", ["here", "target"])
def test_a_file_with_two_names_is_whole_however_full_the_disk_is(world, where):
    folder = use_target(world, ["env"]) if where == "target" else world.workspace
    editor, disk = with_small_disk(world, folder, 256 * KB)
    session, outcomes = editor.new_session(), set()
    for room in range(0, 64 * KB, 8 * KB):
        old = "old\n" + "text\n" * 1000
        added = random.Random(room).randbytes(10 * KB + 700).hex()
        (disk / "a").write_text(old)
        with suppress(FileExistsError):
            os.link(disk / "a", disk / "b")
        filler = fill(disk, leaving=room)
        world.model.script(
            call("edit", file_path="a", old_string="old", new_string=added), say(".")
        )
        editor.prompt(session, "Edit")
        is_made = world.model.requests[-1].results[-1].startswith("Changed")
        assert (disk / "b").read_text() == (old.replace("old", added) if is_made else old)
        outcomes.add(is_made)
        filler.unlink()
    assert outcomes == {True, False}
    world.turn(editor, session, call("edit", file_path="a", old_string=added, new_string="short"))
    assert (disk / "b").read_text() == old.replace("old", "short")
