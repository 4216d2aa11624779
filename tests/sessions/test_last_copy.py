"""A rewind never removes the last copy of anything, and `/recover` brings back what it removes."""

import gzip
import os
import random

import pytest

from harness import call, say, wait_for
from harness.rewinding import answer, bash, commit_all, git, tree

interop = pytest.mark.interop


def run(world, *lines):
    """A turn with these commands. Gives the editor and the session."""
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, *map(bash, lines))
    return editor, session


def text(world, name):
    return (world.workspace / name).read_text()


def test_a_file_moved_out_of_an_ignored_folder_is_kept_and_the_card_says_why(world):
    world.write(".gitignore", "data/\n")
    world.write("data/users.db", "users")
    editor, session = run(world, "mv data/users.db .", "touch other")
    editor.prompt(session, "/undo")
    assert text(world, "users.db") == "users" and not (world.workspace / "other").exists()
    card = str(editor.questions()[-1])
    assert "last copy of `data/users.db`, which cannot be put back: `users.db`" in card


@interop
def test_the_archive_of_a_large_file_is_kept(world):
    world.write("data.csv", b"1,2\n" * 3 * 2**20)
    editor, session = run(world, "gzip data.csv")
    editor.prompt(session, "/undo")
    assert len(gzip.decompress((world.workspace / "data.csv.gz").read_bytes())) == 12 * 2**20


@interop
def test_an_env_file_that_was_moved_and_added_to_is_kept(world):
    world.write(".env", "A=1\n")
    editor, session = run(world, "mv .env app.env && echo B=2 >> app.env")
    editor.prompt(session, "/undo")
    assert text(world, "app.env") == "A=1\nB=2\n"


@interop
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


@interop
def test_work_that_was_popped_from_the_stash_is_kept(world):
    world.write("a.txt", "committed")
    commit_all(world)
    world.write("a.txt", "stashed")
    world.write("new.txt", "stashed too")
    git(world, "stash", "--include-untracked")
    editor, session = run(world, "git stash pop")
    assert "last copy of the stash" in answer(editor, session, "/undo")
    assert (text(world, "a.txt"), text(world, "new.txt")) == ("stashed", "stashed too")


@interop
def test_a_stash_that_the_turn_made_and_popped_keeps_nothing_back(world):
    world.write("a.txt", "committed")
    commit_all(world)
    editor, session = run(world, "echo new > a.txt", "git stash", "git stash pop")
    editor.prompt(session, "/undo")
    assert text(world, "a.txt") == "committed"


@interop
def test_undoing_a_hard_link_leaves_its_other_name_alone(world):
    world.write("a.txt", "a")
    world.write("b.txt", "b")
    editor, session = run(world, "ln -f b.txt a.txt")
    editor.prompt(session, "/undo")
    assert (text(world, "a.txt"), text(world, "b.txt")) == ("a", "b")


@interop
@pytest.mark.parametrize(
    "theirs", [call("write", file_path="theirs", content="x"), bash("printf x > theirs")]
)
def test_what_another_session_writes_during_a_command_is_its_own(world, theirs):
    editor, slow = world.open("--mode", "auto")
    other = editor.new_session()
    world.model.script(bash("touch ours; until [ -e .env ]; do sleep .01; done"))
    turn = editor.start_prompt(slow, "Wait")
    assert wait_for((world.workspace / "ours").exists)
    world.turn(editor, other, theirs)
    world.model.script(say("Done."))
    world.write(".env", "")
    turn.result(20)
    editor.prompt(slow, "/undo")
    assert set(tree(world.workspace)) == {".env", "theirs"}
    editor.prompt(other, "/undo")
    assert set(tree(world.workspace)) == {".env"}


@interop
def test_a_file_saved_during_a_command_is_on_the_card_beside_a_folded_folder(world):
    editor, session = run(world, "mkdir gen; touch gen/{1..60}.c {1..60}.o notes.md")
    editor.prompt(session, "/undo")
    assert "Delete `gen/` (60 inside), `notes.md`, `*.o` (60 of them)." in str(editor.questions())


@interop
def test_an_edit_of_a_large_file_is_undone(world):
    file = world.write("big.txt", "first\n" + ("x" * 99 + "\n") * 110_000)
    editor, session = world.open("--mode", "auto")
    edit = call("edit", file_path="big.txt", old_string="first", new_string="other")
    world.turn(editor, session, call("read", file_path="big.txt", limit=1), edit)
    assert file.read_text().startswith("other")
    editor.prompt(session, "/undo")
    assert file.read_text().startswith("first")


@interop
def test_a_command_that_changes_a_large_file_has_it_named(world):
    world.write("big", b"x" * 11 * 2**20)
    editor, session = run(world, "echo more >> big")
    assert "special files: `big`" in answer(editor, session, "/undo")


@interop
def test_a_tracked_file_that_a_pattern_ignores_is_undone(world):
    world.write("build/kept.txt", "old")
    commit_all(world)
    world.write(".gitignore", "build/\n")
    editor, session = run(world, "echo new | tee build/kept.txt build/output")
    editor.prompt(session, "/undo")
    assert (text(world, "build/kept.txt"), text(world, "build/output")) == ("old", "new\n")


@interop
def test_the_rules_of_the_repository_above_the_workspace_hold(world):
    world.write(world.root / "repo/.gitignore", "*.key\n")
    git(world, "init", cwd=world.root / "repo")
    world.workspace = world.root / "repo/part"
    world.write("a.key", "a private thing\n")
    world.write("a.txt", "old")
    editor, session = run(world, "echo more | tee -a a.*")
    editor.prompt(session, "/undo")
    assert (text(world, "a.key"), text(world, "a.txt")) == ("a private thing\nmore\n", "old")
    stored = (path.read_bytes() for path in world.home.rglob("*") if path.is_file())
    assert not any(b"a private thing" in data for data in stored)


@interop
def test_the_user_and_the_model_are_told_that_a_commit_stays(world):
    commit_all(world)
    editor, session = run(world, "touch a; git add a; git commit -m Mine")
    note = f"to `{git(world, 'rev-parse', 'HEAD').decode()[:10]}`, and is still there"
    assert note in answer(editor, session, "/undo")
    world.turn(editor, session)
    assert note in world.model.requests[-1].text


@interop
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


@interop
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


@interop
def test_rebuilds_stay_within_the_budget_and_the_users_version_comes_back(world):
    world.configure("[plugins.rewind]\nbudget_mb = 8")
    for number in range(12):
        world.write(f"dist/{number}", os.urandom(2**20))
    before = tree(world.workspace)
    rebuild = "for n in {0..11}; do head -c 1M /dev/urandom > dist/$n; done"
    editor, session = run(world, rebuild, rebuild, rebuild)
    assert editor.text().count("outgrowing this session's 8 MB") == 1
    stored = sum(path.stat().st_size for path in world.home.rglob("*") if path.is_file())
    assert stored < (12 + 8) * 2**20
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == before


NAMES = ["a", "b", "c", "d/a", "d/b", "data/a", "data/b", ".env"]


def random_command(rng):
    one, two = rng.sample(NAMES, 2)
    # An ignored file has no copy, so no command here destroys one: that is not a rewind's doing.
    visible, other = rng.sample(NAMES[:5], 2)
    return rng.choice(
        [
            f"mv -n {one} {two}",
            f"mv -n {one} {two} && echo more >> {two}",
            f"mv {visible} {other}",
            f"ln -f {visible} {other}",
            f"ln -s {one} {two}.link",
            f"gzip {one}",
            f"rm {visible}",
            f"echo more >> {one}",
            f"echo /{visible}.gz >> .gitignore",
            "git stash",
            "git stash pop",
            "git commit -am More",
        ]
    )


def all_that_is_held(world):
    held = [git(world, "log", "--patch", "--text", "--all", "--reflog", "-m")]
    for _, data in tree(world.workspace, without=".git").values():
        if isinstance(data, bytes):
            held.append(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    return b"".join(held).decode(errors="replace")


@interop
@pytest.mark.parametrize("seed", range(2))
def test_whatever_happens_all_that_the_user_wrote_can_be_had(world, seed):
    rng, written = random.Random(seed), []

    def user_writes(name):
        written.append(f"the user's text {len(written)}.")
        (world.workspace / name).parent.mkdir(exist_ok=True)
        with (world.workspace / name).open("a") as file:
            file.write(f"{written[-1]}\n")

    world.write(".gitignore", "data/\n.env\n")
    for name in NAMES:
        user_writes(name)
    commit_all(world)
    editor, session = world.open("--mode", "full-access")
    for _ in range(12):
        for name in rng.sample(NAMES, rng.randrange(3)):
            user_writes(name)
        lines = ("; ".join(random_command(rng) for _ in range(rng.randint(1, 3))) for _ in "12")
        world.turn(editor, session, *map(bash, lines))
        for name in rng.sample(NAMES, rng.randrange(2)):
            user_writes(name)
        for prompt in rng.choices(["/undo", "/rewind 1", "/redo", "/rewind 2 files"], k=2):
            if rng.random() < 0.85:
                editor.prompt(session, prompt)
                continue
            begun = len(world.log(session, "files/restoring"))
            turn = editor.start_prompt(session, prompt)
            while not turn.done() and len(world.log(session, "files/restoring")) == begun:
                pass
            editor.crash()
            editor = world.launch("--mode", "full-access")
            editor.reopen(session)
    editor.prompt(session, "/recover .")
    held = all_that_is_held(world)
    assert [words for words in written if words not in held] == []
