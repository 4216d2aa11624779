"""`/worktree`, the copies behind it, and `/fork` into one."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import call, need_sandbox, say
from harness.rewinding import Gate, bash, commit_all, git
from harness.threads import Thread, numbered


@pytest.fixture
def file(world):
    file = world.write("a.txt", numbered(20))
    world.write(".gitignore", ".env\n.venv\nnode_modules\nout/\n")
    commit_all(world)
    return file


@pytest.fixture
def thread(world, file):
    return Thread(world)


def move(thread, name="try"):
    return Path(re.search("works in `(.*?)`", thread.type(f"/worktree {name}"))[1])


def environment(folder, source):
    """A virtual environment with an editable install of `source`, and a script."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [site] = folder.glob("lib/*/site-packages")
    (site / "_editable_mine.pth").write_text(f"{source}\n")
    start = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''"
    start = start if " " in str(folder) else f"#!{folder}/bin/python"
    (folder / "bin/where").write_text(f"{start}\nimport mine; print(mine.__file__)\n")
    (folder / "bin/where").chmod(0o755)


def test_a_thread_works_apart_and_its_merge_keeps_what_others_did(world, thread, file):
    world.write("a.txt", numbered(20, _1="uncommitted"))
    copy = move(thread)
    assert b"[dsh/try]" in git(world, "worktree", "list")
    thread.edit(str(file), "line 3\n", "ours\n")
    assert thread.run("echo new >new; pwd").strip() == str(copy)
    paths = [at["path"] for card in thread.editor.cards() for at in card.get("locations", ())]
    assert str(copy / "a.txt") in paths and str(file) not in paths
    assert file.read_text() == numbered(20, _1="uncommitted")

    world.write("a.txt", numbered(20, _1="uncommitted", _4="mine"))
    (copy / "a.txt").write_text(numbered(20, _1="uncommitted", _3="ours", _18="mine, there"))
    assert "Merged `a.txt`, `new`" in thread.type("/worktree merge")
    assert file.read_text() == numbered(
        20, _1="uncommitted", _3="ours", _4="mine", _18="mine, there"
    )
    assert not copy.exists() and b"dsh/try" not in git(world, "branch")
    assert thread.run("pwd").strip() == str(world.workspace)
    thread.type("/commit Ours")
    assert git(world, "show", "HEAD:a.txt").decode() == numbered(20, _3="ours")


def test_a_conflict_is_named_and_the_worktree_stays_until_it_is_settled(world, thread, file):
    copy = move(thread)
    thread.write("a.txt", numbered(20, _3="ours", _10="ours too"))
    world.write("a.txt", numbered(20, _10="mine"))
    assert "other changes there: `a.txt:10`" in thread.type("/worktree merge")
    assert file.read_text() == numbered(20, _3="ours", _10="mine")
    thread.edit("a.txt", "ours\n", "ours, again\n")
    thread.type("/undo a.txt:10")
    assert "The worktree is removed" in thread.type("/worktree merge")
    assert file.read_text() == numbered(20, _3="ours, again", _10="mine") and not copy.exists()


@pytest.mark.parametrize(
    ("line", "then", "named"),
    [
        ("echo 1 >b", "leave", "`b`"),
        ("mkdir out; echo 1 >out/report", "merge", "`out`"),
        ("git checkout -q --detach; git commit -q --allow-empty -m Loose", "merge", "the commit"),
    ],
)
def test_a_worktree_with_unmerged_work_is_never_removed(thread, line, then, named):
    copy = move(thread)
    thread.run(line)
    for typed in (then, "remove try", "list"):
        assert f"holds {named}" in thread.type(f"/worktree {typed}")
    assert copy.exists() and move(thread) == copy


def test_a_commit_in_a_worktree_is_on_its_branch_and_outlasts_it(world, thread):
    move(thread)
    thread.edit("a.txt", "line 3\n", "ours\n")
    assert "Committed" in thread.type("/commit Apart")
    assert "stay on the branch `dsh/try`" in thread.type("/worktree merge")
    assert git(world, "log", "--format=%s", "dsh/try") == b"Apart\nAll\n"
    assert git(world, "log", "--format=%s") == b"All\n"


def test_a_reopened_thread_is_in_its_worktree_or_says_that_it_is_gone(world, thread):
    copy = move(thread)
    for expected in (copy, world.workspace):
        thread.editor.crash()
        thread.editor = world.launch("--mode", "auto")
        thread.editor.reopen(thread.id)
        assert thread.run("pwd").strip() == str(expected)
        shutil.rmtree(copy, ignore_errors=True)
    assert "The worktree `try` is gone" in thread.editor.text()


def test_a_worktree_that_another_thread_is_in_stays(world, thread):
    copy = move(thread)
    move(Thread(world, thread.editor))
    assert "Another thread still works" in thread.type("/worktree leave") and copy.exists()


@pytest.mark.parametrize(
    ("name", "ignoring"),
    [
        ("my project", {".gitignore": ".env\n.venv\nnode_modules\n"}),
        ("self-ignoring", {".gitignore": ".env\nnode_modules\n", ".venv/.gitignore": "*"}),
        ("forgotten", {".gitignore": ".env\n*.pth\n"}),
    ],
)
def test_packages_are_there_and_lead_to_the_copy(world, name, ignoring):
    world.workspace = original = world.root / name
    world.write("src/mine.py", "")
    world.write("packages/ui/index.js", "")
    commit_all(world)
    for path, patterns in ignoring.items():
        world.write(path, patterns)
    world.write(".env", "A=1\n")
    world.write("node_modules/dep/index.js", "original")
    (original / "node_modules/near").symlink_to("../packages/ui")
    (original / "node_modules/far").symlink_to(original / "packages/ui")
    environment(original / ".venv", original / "src")
    world.env["PATH"] = f"{original}/.venv/bin:{world.env['PATH']}"
    thread = Thread(world)
    said = thread.type("/worktree")
    copy = Path(re.search("works in `(.*?)`", said)[1])
    line = "where; realpath node_modules/{near,far}; cat .env; echo x >node_modules/dep/index.js"
    printed = thread.run(f"{line}; . .venv/bin/activate; command -v python").splitlines()
    ui = f"{copy}/packages/ui"
    assert printed == [f"{copy}/src/mine.py", ui, ui, "A=1", f"{copy}/.venv/bin/python"]
    assert (original / "node_modules/dep/index.js").read_text() == "original"
    assert "original" not in said and "removed" in thread.type("/worktree leave")


def test_what_may_still_lead_to_the_original_is_named(world, file):
    environment(world.root / "outside", world.workspace)
    world.env["PATH"] = f"{world.root}/outside/bin:{world.env['PATH']}"
    world.write(".env", f"PYTHONPATH={world.workspace}/src\n")
    with world.write("out/data", "").open("wb") as large:
        large.truncate(2**27)
    said = Thread(world).type("/worktree")
    assert "outside` imports the original's code" in said
    assert "name the original's folder: `.env`" in said and "original: `out/data`" in said


def test_a_denied_file_is_neither_copied_nor_readable_from_the_copy(world, file):
    need_sandbox("bubblewrap")
    world.configure('[permissions]\ndeny.reads = ["private"]')
    private = world.write("private", "not for the model")
    thread = Thread(world)
    copy = move(thread)
    assert not (copy / "private").exists()
    assert "not for the model" not in thread.run(f"cat '{private}'; touch x")
    thread.type("/worktree merge")
    assert private.exists()


def test_a_submodules_files_are_there(world, file):
    world.write(world.root / "library/code", "x\n")
    commit_all(world, cwd="../library")
    git(world, "-c", "protocol.file.allow=always", "submodule", "add", "../library", "module")
    git(world, "commit", "-m", "Module")
    thread = Thread(world)
    move(thread)
    assert thread.run("cat module/code; git status -s; echo y >module/code").strip() == "x"
    thread.type("/worktree merge")
    assert (world.workspace / "module/code").read_text() == "y\n"


def test_what_cannot_work_says_why(world):
    thread = Thread(world)
    assert "needs a git repository" in thread.type("/worktree")
    commit_all(world)
    assert "letters, digits" in thread.type("/worktree ../up")
    assert "in no worktree" in thread.type("/worktree merge")
    git(world, "branch", "dsh/taken")
    assert "already exists" in thread.type("/worktree taken")
    assert b"dsh/taken" in git(world, "branch") and "has no worktree" in thread.type(
        "/worktree list"
    )
    world.turn(thread.editor, thread.id, bash(Gate(world).line, run_in_background=True))
    assert "background jobs" in thread.type("/worktree")


def test_a_copy_can_have_only_chosen_files_of_the_threads_changes(world, file):
    source = """
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.worktrees import Worktrees
needs = (Commands, Worktrees)
def apply(ctx):
    @ctx[Commands].add(ctx)
    async def copy(path):
        return (await ctx[Worktrees].make(since=0, keep=[path])).top
"""
    world.plugin("copy", source)
    thread = Thread(world)
    thread.run("sed -i s/^line.3$/ours/ a.txt; echo 1 >test_new; echo 2 >other; rm .gitignore")
    world.write("a.txt", numbered(20, _3="ours", _9="mine"))
    refs = git(world, "for-each-ref")
    copy = Path(thread.type("/copy test_new").strip())
    assert {path.name for path in copy.iterdir()} == {".git", ".gitignore", "a.txt", "test_new"}
    assert (copy / "a.txt").read_text() == numbered(20, _9="mine")
    assert git(world, "for-each-ref") == refs


def fork(thread, turn):
    id = re.search("as session `(.*?)`", thread.type(f"/fork {turn}"))[1]
    thread.editor.reopen(id)
    return Thread(thread.world, thread.editor, id)


@pytest.mark.parametrize(("turn", "expected"), [(0, {}), (1, {"_3": "first"})])
def test_a_fork_can_have_that_turns_files_in_a_worktree(thread, file, turn, expected):
    thread.edit("a.txt", "line 3\n", "first\n")
    thread.edit("a.txt", "line 9\n", "second\n")
    assert fork(thread, turn).run("cat a.txt") == numbered(20, **expected).strip()
    assert file.read_text() == numbered(20, _3="first", _9="second")


def test_the_fork_of_a_thread_in_a_worktree_outlasts_that_worktree(world, thread, file):
    move(thread)
    thread.edit("a.txt", "line 3\n", "first\n")
    thread.edit("a.txt", "line 9\n", "second\n")
    other = fork(thread, 1)
    thread.type("/worktree merge")
    other.edit("a.txt", "line 15\n", "third\n")
    assert "The worktree is removed." in other.type("/worktree merge")
    assert file.read_text() == numbered(20, _3="first", _9="second", _15="third")
    assert len(git(world, "worktree", "list").splitlines()) == 1


def test_a_fork_in_the_same_workspace_is_told_that_the_files_are_newer(thread):
    thread.told()
    thread.edit("a.txt", "line 9\n", "second\n")
    thread.editor.answer = lambda _: "reject_once"
    assert re.search("newer than your memory.*`a.txt`", fork(thread, 1).told())


def test_a_subagent_works_in_its_parents_worktree(world, thread):
    copy = move(thread)
    delegating = call("subagent", description="Work", prompt="Work")
    world.model.script(delegating, bash("echo 1 >b"), say("Done."), say("Done."))
    thread.editor.prompt(thread.id, "Go")
    assert (copy / "b").exists() and "`b`" in thread.type("/diff --stat")


def test_tracked_files_that_are_left_out_do_not_look_deleted(world, file):
    world.configure('[permissions]\ndeny.reads = [".env.*"]')
    for name in (".env.example", ".env.live", "sparse", "gone"):
        world.write(name, "A=1\n")
    commit_all(world)
    git(world, "update-index", "--skip-worktree", "sparse")
    for name in ("sparse", "gone"):
        (world.workspace / name).unlink()
    thread = Thread(world)
    copy = move(thread)
    assert not list(copy.glob(".env.*"))
    thread.edit("a.txt", "line 3\n", "ours\n")
    assert "Committed" in thread.type("/commit Ours")
    thread.run("git commit -am Rest")
    assert git(world, "diff", "--name-status", "HEAD", "dsh/try") == b"M\ta.txt\nD\tgone\n"


@pytest.mark.parametrize("answer", ["reject_once", "allow_once"])
def test_a_merge_asks_before_it_removes_uncommitted_work(world, thread, file, answer):
    world.write("a.txt", numbered(20, _3="mine"))
    notes = world.write("notes.md", "mine\n")
    copy = move(thread)
    thread.run("git checkout .; git clean -fd; echo 1 >new")
    thread.editor.answer = lambda _: answer
    thread.type("/worktree merge")
    assert "`a.txt`, `notes.md`" in str(thread.editor.questions()[-1])
    is_kept = answer == "reject_once"
    assert ("mine" in file.read_text()) == notes.exists() == copy.exists() == is_kept
    assert (world.workspace / "new").exists()


def test_a_merge_that_keeps_uncommitted_work_does_not_ask(world, thread):
    world.write("a.txt", numbered(20, _3="mine"))
    world.write("notes.md", "mine")
    move(thread)
    thread.run(r"sed -i 4s/line/ours/ a.txt; printf '\nours\n' >>notes.md")
    assert "Merged `a.txt`, `notes.md`" in thread.type("/worktree merge")
    assert not thread.editor.questions()


def test_an_edit_in_a_cache_keeps_the_worktree_until_it_is_taken_back(world, thread):
    world.write("node_modules/x/i.js", "old\n")
    copy = move(thread)
    thread.edit("node_modules/x/i.js", "old", "new")
    assert "holds `node_modules/x/i.js`" in thread.type("/worktree merge")
    assert move(thread) == copy
    thread.edit("node_modules/x/i.js", "new", "old")
    assert "The worktree is removed" in thread.type("/worktree merge")
