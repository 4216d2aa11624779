"""A rewind never removes the last copy of anything, and `/recover` brings back what it removes."""

import os

import pytest

from harness import call, wait_for
from harness.rewinding import answer, bash, commit_all, git, tree


def run(world, *lines):
    """A turn with these commands. Gives the editor and the session."""
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, *map(bash, lines))
    return editor, session


def text(world, name):
    return (world.workspace / name).read_text()


def test_a_file_that_was_moved_and_has_no_copy_is_kept_and_the_card_says_why(world):
    world.configure("[plugins.snapshots]\nmax_mb = 1")
    world.write("data/users.db", b"x" * 2**21)
    editor, session = run(
        world, "gzip -c data/users.db > users.gz; rm data/users.db", "touch other"
    )
    editor.prompt(session, "/undo")
    assert set(tree(world.workspace)) == {"data", "users.gz"}
    card = str(editor.questions()[-1])
    assert "last copy of `data/users.db`, which cannot be put back: `users.gz`" in card


@pytest.mark.parametrize(
    "lines",
    [
        ["mv notes.txt old.txt"],
        ["mv notes.txt between", "mv between old.txt"],
        ["cp notes.txt old.txt; echo other > notes.txt"],
    ],
)
def test_a_moved_file_whose_old_name_the_user_took_is_kept(world, lines):
    world.write("notes.txt", "first")
    editor, session = run(world, *lines)
    world.write("notes.txt", "second")
    editor.prompt(session, "/undo")
    assert (text(world, "old.txt"), text(world, "notes.txt")) == ("first", "second")


def test_work_that_was_popped_from_the_stash_goes_back_there(world):
    world.write("a.txt", "committed")
    commit_all(world)
    world.write("a.txt", "stashed")
    world.write("new.txt", "stashed too")
    git(world, "stash", "--include-untracked")
    editor, session = run(world, "git stash pop")
    assert "Brought back the stash" in answer(editor, session, "/undo")
    assert text(world, "a.txt") == "committed"
    git(world, "stash", "pop")
    assert (text(world, "a.txt"), text(world, "new.txt")) == ("stashed", "stashed too")


def test_a_stash_that_the_turn_made_and_popped_keeps_nothing_back(world):
    world.write("a.txt", "committed")
    commit_all(world)
    editor, session = run(world, "echo new > a.txt", "git stash", "git stash pop")
    editor.prompt(session, "/undo")
    assert text(world, "a.txt") == "committed"


@pytest.mark.parametrize(
    "lines",
    [["ln -f b.txt a.txt"], ["rm a.txt", "ln b.txt a.txt"], ["rm a.txt", "cp -al b.txt a.txt"]],
)
def test_undoing_a_hard_link_leaves_its_other_name_alone(world, lines):
    world.write("a.txt", "a")
    world.write("b.txt", "b")
    editor, session = run(world, *lines)
    editor.prompt(session, "/undo")
    assert (text(world, "a.txt"), text(world, "b.txt")) == ("a", "b")


def test_a_file_saved_during_a_command_is_on_the_card_beside_a_folded_folder(world):
    editor, session = run(world, "mkdir gen; touch gen/{1..60}.c {1..60}.o notes.md")
    editor.prompt(session, "/undo")
    assert "Delete `gen/` (60 inside), `notes.md`, `*.o` (60 of them)." in str(editor.questions())


def test_an_edit_of_a_large_file_is_undone(world):
    file = world.write("big.txt", "first\n" + ("x" * 99 + "\n") * 110_000)
    editor, session = world.open("--mode", "auto")
    edit = call("edit", file_path="big.txt", old_string="first", new_string="other")
    world.turn(editor, session, call("read", file_path="big.txt", limit=1), edit)
    assert file.read_text().startswith("other")
    editor.prompt(session, "/undo")
    assert file.read_text().startswith("first")


def test_a_tracked_file_that_a_pattern_ignores_is_shown_and_undone(world):
    world.write("build/kept.txt", "old")
    commit_all(world)
    world.write(".gitignore", "build/\n")
    editor, session = run(world, "echo new | tee build/kept.txt build/output")
    editor.prompt(session, "/undo")
    assert text(world, "build/kept.txt") == "old" and "+new" in str(editor.cards()[0])


def test_the_rules_of_the_repository_above_the_workspace_hold(world):
    world.write(world.root / "repo/.gitignore", "*.key\n")
    git(world, "init", cwd=world.root / "repo")
    world.workspace = world.root / "repo/part"
    world.write("a.key", "a private thing\n")
    world.write("a.txt", "old")
    editor, session = run(world, "echo more | tee -a a.*")
    editor.prompt(session, "/undo")
    assert (text(world, "a.key"), text(world, "a.txt")) == ("a private thing\n", "old")
    assert "a private thing" not in str(world.log(session))


def test_the_user_and_the_model_are_told_that_a_commit_stays(world):
    commit_all(world)
    editor, session = run(world, "touch a; git add a; git commit -m Mine")
    note = f"to `{git(world, 'rev-parse', 'HEAD').decode()[:10]}`, and is still there"
    assert note in answer(editor, session, "/undo")
    world.turn(editor, session)
    assert note in world.model.requests[-1].text


@pytest.mark.parametrize("setting", ["core.autocrlf=true", "filter.up.clean=tr a-z A-Z"])
def test_undo_works_after_the_repository_is_removed_whatever_git_made_of_the_files(world, setting):
    world.write(".gitattributes", "*.txt filter=up\n")
    world.write("a.txt", b"one\r\ntwo\r\n")
    git(world, "init")
    git(world, "config", *setting.split("="))
    commit_all(world)
    assert git(world, "show", "HEAD:a.txt") != b"one\r\ntwo\r\n"
    editor, session = world.open("--mode", "full-access")
    world.turn(editor, session, bash("rm -rf .git a.txt"))
    editor.prompt(session, "/undo")
    assert (world.workspace / "a.txt").read_bytes() == b"one\r\ntwo\r\n"


STALL = """
import anyio
from dsh_acp.seams.files import Files

needs = provides = (Files,)

class Stalling:
    def __init__(self, files):
        self.files = files

    def __getattr__(self, name):
        return getattr(self.files, name)

    async def write_saved(self, path, data):
        while path.name == "slow" and not (path.parent / ".env").exists():
            await anyio.sleep(0.01)
        await self.files.write_saved(path, data)

def apply(ctx):
    ctx.provide(Files, Stalling(ctx[Files]))
"""


@pytest.mark.parametrize("how", ["kill", "stop"])
@pytest.mark.parametrize(("then", "content"), [("/redo", "new\n"), ("/undo", "old\n")])
def test_an_interrupted_rewind_is_told_of_and_can_go_either_way(world, how, then, content):
    world.plugin("stall", STALL)
    for name in ("fast", "slow"):
        world.write(name, "old\n")
    editor, session = run(world, "echo new | tee fast slow")
    turn = editor.start_prompt(session, "/undo")
    assert wait_for(lambda: text(world, "fast") == "old\n")
    if how == "kill":
        editor.crash()
        editor = world.launch()
        editor.reopen(session)
    else:
        editor.cancel(session)
        turn.result(20)
    assert "A rewind was interrupted. Put back `fast`." in editor.text()
    world.write(".env", "")
    editor.prompt(session, then)
    assert text(world, "fast") == text(world, "slow") == content


def test_what_a_rewind_took_is_recovered_after_later_turns_and_nothing_is_overwritten(world):
    world.write("a b.txt", "old\n")
    editor, session = run(world, "mkdir d; echo new | tee 'a b.txt' d/made")
    editor.prompt(session, "/undo")
    world.turn(editor, session)
    assert "`a b.txt`, `d/made`" in answer(editor, session, "/recover")
    editor.prompt(session, "/recover d")
    editor.prompt(session, "/recover a b.txt")
    names = ("d/made", "a b.txt", "a b.recovered-1.txt")
    assert [text(world, name) for name in names] == ["new\n", "old\n", "new\n"]
    assert "nothing to recover" in answer(editor, session, "/recover .")


def test_rebuilds_stay_within_the_budget_and_the_users_version_comes_back(world):
    world.configure("[plugins.rewind]\nbudget_mb = 8")
    world.write(".gitignore", "dist/\n")
    for number in range(12):
        world.write(f"dist/{number}", os.urandom(2**20))
    before = tree(world.workspace)
    rebuild = "for n in {0..11}; do head -c 1M /dev/urandom > dist/$n; done"
    editor, session = run(world, *[rebuild] * 5, "rm dist/0")
    assert not editor.questions()
    stored = sum(path.stat().st_size for path in world.home.rglob("*") if path.is_file())
    assert stored < (12 + 12 + 1) * 2**20  # the user's version, and the present one
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == before
