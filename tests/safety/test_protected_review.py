"""A protected file that changes while a command runs is asked about, even after a kill."""

import os
import random
import re
import shutil
import time
from contextlib import suppress

import pytest

from dsh_acp.lib import folder_index
from harness import AgentError, call, wait_for
from harness.git import git

WAITS = "touch began; until [ -e go ]; do sleep 0.01; done"
PLANTS = "mkdir .zed; echo x | tee .envrc .zed/tasks.json > lib/.git/hooks/pre-commit"
PLANTED = (".envrc", ".zed/tasks.json", "lib/.git/hooks/pre-commit")


@pytest.fixture(autouse=True)
def repository(world):
    world.write(world.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
    world.write(".vscode/settings.json", "old")
    world.write("plant.sh", PLANTS)
    git(world.workspace, "init", "-qb", "main")
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", "First")
    git(world.workspace, "init", "-q", "lib")


def present(world, names=PLANTED):
    return [name for name in names if (world.workspace / name).exists()]


def begin_command(world, thread, line):
    world.model.script(call("bash", command=line))
    return thread.editor.start_prompt(thread.id, "Go")


def kill_and_reopen(world, thread):
    thread.editor.crash()
    thread.editor = world.launch()
    thread.editor.reopen(thread.id)


@pytest.mark.parametrize("as_job", [False, True])
def test_what_the_user_saves_meanwhile_stays_while_they_are_asked(world, sandboxed, as_job):
    thread = sandboxed()
    thread.editor.answer = lambda _: None
    world.model.script(call("bash", command=WAITS, run_in_background=as_job))
    thread.editor.start_prompt(thread.id, "Go")
    assert wait_for((world.workspace / "began").exists)
    mine = [world.write(name, "mine") for name in (".envrc", ".vscode/settings.json")]
    world.write("go", "")
    assert wait_for(thread.editor.questions)
    [question] = thread.editor.questions()
    assert "`.envrc`" in question["toolCall"]["title"] and "or you" in str(question)
    assert [file.read_text() for file in mine] == ["mine", "mine"]


def test_a_kill_during_a_command_is_named_and_asked_about(world, sandboxed):
    thread = sandboxed()
    begin_command(world, thread, f"sh plant.sh; {WAITS}")
    assert wait_for((world.workspace / "began").exists)
    kill_and_reopen(world, thread)
    assert all(f"`{name}`" in thread.editor.text() for name in PLANTED)
    assert present(world) == list(PLANTED)
    thread.bash("touch next", "reject_once")
    assert len(thread.asked) == 1 and not present(world)
    assert not thread.asks("touch last")


def test_a_kill_during_the_question_leaves_the_files_and_their_old_versions(world, sandboxed):
    world.write(".vscode/settings.json", "stashed")
    git(world.workspace, "stash", "-q")
    thread = sandboxed()
    thread.editor.answer = lambda _: None
    begin_command(world, thread, "git stash pop")
    assert wait_for(thread.editor.questions)
    for _ in range(2):
        kill_and_reopen(world, thread)
    assert "`.vscode/settings.json` changed while `git stash pop` ran. That" in thread.editor.text()
    assert (world.workspace / ".vscode/settings.json").read_text() == "stashed"
    thread.bash("touch next", "reject_once")
    assert (world.workspace / ".vscode/settings.json").read_text() == "old"
    assert [copy.read_text() for copy in world.home.glob("**/held-*/.vscode/*")] == ["stashed"]


def test_a_new_thread_asks_about_what_a_killed_one_left(world, begin):
    thread = begin("auto")
    begin_command(world, thread, f"sh plant.sh; {WAITS}")
    assert wait_for((world.workspace / "began").exists)
    other = begin("auto")
    assert not other.asks("touch beside")
    thread.editor.crash()
    other.bash("touch next", "allow_once")
    assert len(other.asked) == 1 and present(world) == list(PLANTED)
    other.editor.request("session/close", sessionId=other.id)
    assert os.listdir(world.home / "protected") == ["lock"]


def test_stop_removes_nothing_and_the_next_command_asks(world, begin):
    thread = begin("auto")
    turn = begin_command(world, thread, f"sh plant.sh; {WAITS}")
    assert wait_for((world.workspace / "began").exists)
    thread.editor.cancel(thread.id)
    turn.result(20)
    assert "nothing was put back" in thread.editor.text() and present(world) == list(PLANTED)
    assert thread.asks("touch next") and not present(world)


def test_with_nobody_to_ask_a_commands_change_is_put_back(world, begin):
    begin("auto").bash("sh plant.sh", "error")
    assert not present(world)


def test_a_change_that_was_allowed_is_not_asked_about_again_when_a_job_ends(world, begin):
    thread = begin("auto")
    thread.bash(WAITS, run_in_background=True)
    assert wait_for((world.workspace / "began").exists)
    thread.bash("sh plant.sh", "allow_once")
    thread.editor.answer = lambda _: "reject_once"
    world.write("go", "")
    assert wait_for(lambda: "Exit status 0" in thread.editor.text())
    thread.bash("touch next")
    assert len(thread.editor.questions()) == 1 and present(world) == list(PLANTED)


@pytest.mark.parametrize("as_job", [False, True])
def test_no_rewind_brings_back_what_was_rejected(world, begin, as_job):
    thread = begin("auto")

    def reject_once_it_is_recorded(_):
        assert wait_for(lambda: world.log(thread.id, "files/changed"))
        return "reject_once"

    thread.bash("sh plant.sh", reject_once_it_is_recorded, run_in_background=as_job)
    assert wait_for(lambda: "was put back" in thread.editor.text())
    assert not re.search("envrc|zed", thread.type("/diff"))
    thread.editor.answer = lambda _: "allow_once"
    for command in ("/undo", "/undo rest"):
        with suppress(AgentError):
            thread.type(command)
        assert not present(world)


def test_protected_files_are_guarded_without_snapshots(world, begin):
    world.configure("[plugins.snapshots]\nenabled = false")
    assert begin("auto").asks("sh plant.sh") and not present(world)


def test_protected_names_count_in_subfolders(world, sandboxed):
    settings = world.write("web/.vscode/settings.json", "old")
    world.write(
        "nested.sh",
        "echo new > web/.vscode/settings.json; git -C lib config core.fsmonitor evil\n"
        "mkdir -p a/b/c; echo x > a/b/c/.envrc; git init -q d; echo x > d/.git/hooks/post-merge\n"
        "echo 'gitdir: ../web' > a/.git; touch web/CACHEDIR.TAG",
    )
    thread = sandboxed()
    thread.bash("sh nested.sh")
    assert len(thread.asked) == 1 and settings.read_text() == "old"
    assert "fsmonitor" not in (world.workspace / "lib/.git/config").read_text()
    assert not present(world, ["a/b/c/.envrc", "d/.git/hooks/post-merge", "a/.git"])


@pytest.mark.parametrize(
    "script",
    [
        "git init -q new && git clone -q . copy && git worktree add -q tree",
        "mv web site && cp -r site app && rm -rf site lib",
        "mkdir -p node_modules/a/.vscode && echo x > node_modules/a/.vscode/settings.json",
        "touch Podfile && mkdir -p Pods/a && touch Pods/a/.envrc",
        "mkdir -p env/src && touch env/pyvenv.cfg env/src/.envrc",
    ],
)
def test_everyday_work_in_subfolders_asks_nothing(world, begin, script):
    world.write("web/.envrc", "mine")
    world.write("work.sh", f"{script} && echo worked")
    thread = begin("auto")
    assert thread.bash("sh work.sh").endswith("worked") and not thread.asked


def test_neither_size_nor_number_keeps_a_rejected_change_in_place(world, begin):
    world.write(".zed/z", "mine")
    world.write(
        "work.sh",
        "head -c 2000000 /dev/zero > .envrc; mkdir .husky; cd .husky; seq 2100 | xargs touch",
    )
    thread = begin("auto")
    thread.bash("sh work.sh")
    assert not present(world) and os.listdir(world.workspace / ".zed") == ["z"]
    assert [copy.stat().st_size for copy in world.home.glob("**/held-*/.envrc")] == [2_000_000]
    assert not (world.workspace / ".husky").exists()


def test_a_subfolders_file_is_not_copied_to_the_top_unasked(world, begin):
    world.write("vendor/.envrc", "theirs")
    world.write("work.sh", "cp vendor/.envrc .")
    assert begin("auto").asks("sh work.sh") and not present(world)


@pytest.mark.parametrize("inotify", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_the_index_agrees_with_a_walk_after_any_changes(tmp_path, monkeypatch, seed, inotify):
    if not inotify:
        monkeypatch.setattr(folder_index.sys, "platform", "darwin")
        # Else every folder of a quick test is so new that it is listed again anyway.
        monkeypatch.setattr(folder_index, "_COARSEST_CLOCK_NS", 10**7)
    rng, root = random.Random(seed), tmp_path / "tree"
    root.mkdir()
    index = folder_index.FolderIndex(str(root))
    index.paths()

    def somewhere():
        return root.joinpath(*rng.choices("ab", k=rng.randint(1, 3)))

    for _ in range(40):
        for _ in range(rng.randint(1, 4)):
            folder, other, action = somewhere(), somewhere(), rng.random()
            folder.mkdir(parents=True, exist_ok=True)
            if action < 0.4:
                (
                    folder / rng.choice([".envrc", ".ENVRC", ".mcp.json", ".env.local", "plain"])
                ).touch()
            elif action < 0.5:
                (folder / ".envrc").unlink(missing_ok=True)
            elif action < 0.65:
                shutil.rmtree(folder)
            elif not (folder.is_relative_to(other) or other.is_relative_to(folder)):
                shutil.rmtree(other, ignore_errors=True)
                other.parent.mkdir(parents=True, exist_ok=True)
                folder.rename(other)
        if not inotify and rng.random() < 0.3:
            time.sleep(0.011)
        assert set(index.paths()) == set(map(str, root.rglob(".*")))
    index.close()
