"""Files outside caches, and git's history, can be had back as they were when a command began."""

import hashlib
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from dsh_acp.lib.snapshot_store import SnapshotStore
from harness import call, say, wait_for
from harness.rewinding import Gate, answer, bash, commit_all, git, tree
from harness.sandboxes import as_ordinary_user, need_sandbox


def run(world, *lines, mode="auto"):
    editor, session = world.open("--mode", mode)
    world.turn(editor, session, *map(bash, lines))
    return editor, session


def text(world, name):
    return (world.workspace / name).read_text()


def read_or_nothing(path):
    with suppress(OSError):
        return path.read_bytes()
    return b""


def history(world):
    return git(world, "for-each-ref") + git(world, "stash", "list") + git(world, "ls-files", "-s")


@pytest.fixture
def project(world):
    world.write(".gitignore", "data/\n.env\n*.sqlite3\ndist/\n")
    world.write(".env.example", "KEY=\n")
    world.write("a.txt", "committed\n")
    commit_all(world)
    for name in (".env", "data/a.csv", "db.sqlite3"):
        world.write(name, f"the only copy of {name}\n")


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("git clean -fdx", "db.sqlite3"),
        ("rm -rf data/", "data/a.csv"),
        ("cp .env.example .env", ".env"),
        ("python3 -c \"open('data/a.csv', 'w')\"", "data/a.csv"),
    ],
)
def test_an_ignored_file_is_named_everywhere_and_comes_back(world, project, line, lost):
    before = tree(world.workspace, without=".git")
    editor, session = run(world, line)
    assert not editor.questions() and "changed" in editor.footnotes()[0]
    assert lost in answer(editor, session, "/diff") and lost in answer(editor, session, "/recover")
    editor.prompt(session, "/undo")
    assert tree(world.workspace, without=".git") == before
    assert "the only copy" not in str(world.log(session))


def test_an_edit_and_then_a_command_on_an_ignored_file_are_both_undone(world, project):
    editor, session = world.open("--mode", "full-access")
    edit = call("edit", file_path="data/a.csv", old_string="only", new_string="one")
    read = call("read", file_path="data/a.csv")
    world.turn(editor, session, read, edit, bash("echo more >> data/a.csv"))
    assert "Put back `data/a.csv`" in answer(editor, session, "/undo")


def test_a_file_larger_than_the_file_tools_read_goes_back_and_forth(world):
    data = os.urandom(2**20) * 65
    file = world.write("train.bin", data)
    editor, session = run(world, "echo more >> train.bin")
    editor.prompt(session, "/undo")
    assert file.read_bytes() == data
    editor.prompt(session, "/redo")
    assert file.stat().st_size == len(data) + 5


@pytest.mark.parametrize(
    ("mode", "line"),
    [
        ("auto", "rm -rf .git"),
        ("full-access", "rm -rf .git && git init"),
        ("auto", "rm -rf .git/objects"),
        (
            "auto",
            "git stash clear; git branch -D work; git tag -d v1; "
            "git reflog expire --expire=now --all; git gc --prune=now",
        ),
    ],
)
def test_gits_history_comes_back(world, project, mode, line):
    git(world, "tag", "-am", "One", "v1")
    git(world, "checkout", "-b", "work")
    git(world, "commit", "--allow-empty", "-m", "Unpushed")
    git(world, "checkout", "-")
    world.write("a.txt", "stashed\n")
    git(world, "stash")
    world.write("staged.txt", "staged\n")
    git(world, "add", "staged.txt")
    before = history(world)
    editor, session = run(world, line, mode=mode)
    assert "Removed from git" in editor.footnotes()[0]
    assert "Removed from git" in answer(editor, session, "/diff")
    assert "`/recover .git` brings back" in answer(editor, session, "/recover")
    assert "Brought back" in answer(editor, session, "/undo")
    assert history(world) == before
    git(world, "fsck", "--full")


def test_a_repository_that_took_the_place_of_ours_is_set_aside(world, project):
    git(world, "remote", "add", "origin", "https://example.test/ours")
    before = history(world)
    again = "git init; git -c user.name=b -c user.email=b@example.test commit --allow-empty -m New"
    editor, session = run(world, f"rm -rf .git; {again}", mode="full-access")
    assert "had taken its place" in answer(editor, session, "/recover .git")
    assert history(world) == before and git(world, "remote") == b"origin\n"
    [aside] = world.workspace.glob(".git/replaced-*")
    assert b"New" in git(world, f"--git-dir={aside}", "log")


def test_a_nested_repository_comes_back_and_one_that_the_turn_made_does_not(world, project):
    world.write("nested/b.txt", "b")
    commit_all(world, "nested")
    editor, session = run(
        world, "git clone -q nested copy", "rm -rf nested copy", mode="full-access"
    )
    editor.prompt(session, "/undo")
    assert git(world, "status", "--short", cwd="nested") == b""
    assert (world.workspace / "nested/.git").is_dir() and not (world.workspace / "copy").exists()


def test_a_branch_that_moved_is_reported_and_its_commit_is_there_again(world, project):
    git(world, "checkout", "-b", "work")
    git(world, "commit", "--allow-empty", "-m", "Unpushed")
    old = git(world, "rev-parse", "HEAD").decode()[:10]
    git(world, "checkout", "-")
    prune = "git reflog expire --expire=now --all; git gc --prune=now"
    editor, session = run(world, f"git branch -f work HEAD; {prune}")
    assert f"the branch `work` was at `{old}`" in answer(editor, session, "/undo")
    assert b"Unpushed" in git(world, "log", old) and b"Unpushed" not in git(world, "log", "work")


def test_a_branch_that_the_session_made_and_deleted_is_recovered_but_not_undone(world, project):
    editor, session = run(world, "git branch brief; touch a", "git branch -D brief")
    editor.prompt(session, "/undo")
    assert b"brief" not in git(world, "branch")
    assert "Brought back the branch `brief`" in answer(editor, session, "/recover .git")


def test_history_is_not_written_through_a_link_that_a_command_left(world, project):
    outside = world.write(world.root / "outside", "untouched\n")
    world.write("a.txt", "stashed\n")
    git(world, "stash")
    editor, session = run(world, f"git stash clear; ln -s {outside} .git/logs/refs/stash")
    assert "behind a link" in answer(editor, session, "/undo")
    assert outside.read_text() == "untouched\n"


def test_what_a_command_did_before_the_agent_was_killed_is_named_and_comes_back(world, project):
    world.write("a.txt", "uncommitted\n")
    gate = Gate(world)
    editor, session = world.open("--mode", "auto")
    world.model.script(bash(f"git checkout .; rm .env; {gate.line}"))
    editor.start_prompt(session, "Go")
    gate.wait()
    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    assert "These have changed since: `.env`, `a.txt`" in editor.text()
    assert "`/undo rest`" in answer(editor, session, "/undo")
    editor.prompt(session, "/undo rest")
    assert text(world, "a.txt") == "uncommitted\n" and "only copy" in text(world, ".env")


def test_what_a_running_job_overwrote_can_be_recovered(world, project):
    gate = Gate(world)
    editor, session = world.open("--mode", "auto")
    world.turn(
        editor, session, bash(f"{gate.line}; echo job > .env; sleep 99", run_in_background=True)
    )
    gate.open()
    assert wait_for(lambda: text(world, ".env") == "job\n")
    editor.prompt(session, "/recover .env")
    assert "only copy" in text(world, ".recovered-1/.env")


def test_past_the_budget_the_user_is_asked_once_and_told_what_has_no_copy(world):
    world.configure("[plugins.snapshots]\nmax_mb = 1")
    world.write("data/large.bin", b"x" * 2**21)
    world.write("small.txt", "old")
    editor, session = run(world, "touch a", "rm small.txt")
    [question] = editor.questions()
    assert "There is no copy of `data/large.bin`" in str(question)
    editor, session = run(world, "rm data/large.bin")
    assert not editor.questions()
    assert "no copy of an earlier version of these: `data/large.bin`" in answer(
        editor, session, "/recover"
    )


def test_with_nobody_to_agree_the_command_does_not_run(world):
    world.configure("[plugins.snapshots]\nmax_mb = 1")
    large = world.write("large.bin", b"x" * 2**21)
    world.model.script(bash("rm large.bin"), say("Done."))
    world.run("run", "--mode", "auto", "Go")
    assert large.exists() and "raise `max_mb`" in world.model.requests[-1].results[-1]


def test_builds_and_installs_never_ask_and_leave_the_store_small(world, project):
    world.configure("[plugins.snapshots]\nmax_mb = 1\n[plugins.rewind]\nbudget_mb = 2")
    fill = "mkdir -p {0}; head -c 5M /dev/urandom > {0}/big".format
    editor, _ = run(
        world, fill("node_modules"), fill("dist"), fill("dist"), "rm -rf node_modules dist"
    )
    assert not editor.questions()
    assert sum(path.stat().st_size for path in world.home.glob("snapshots/**/*")) < 2**21


@pytest.mark.parametrize("provider", ["bubblewrap", "landlock"])
def test_neither_a_command_nor_an_export_can_read_the_store(world, project, provider):
    need_sandbox(provider)
    world.configure(f'[sandbox]\nprovider = "{provider}"')
    editor, session = run(world, "rm .env")
    [store] = world.home.glob("snapshots/*/")
    assert b"copy of .env" in b"".join(path.read_bytes() for path in store.glob("contents.db*"))
    search = f"python3 -c pass; grep -rac 'copy of [.]env' '{world.home}' '{store}'/contents.db-wal"
    read = call("read", file_path=str(store / "workspace"))
    editor.answer = lambda _: "reject_once"
    result, by_tool = world.turn(editor, session, bash(search), read)
    assert "did not allow" in by_tool and len(editor.questions()) == 1
    assert ":1" not in result and ":2" not in result
    assert (
        "copy of .env"
        not in world.run("sessions", "export", session, "--format", "markdown").stdout
    )


def test_history_is_kept_when_the_store_is_on_another_file_system(world, project):
    before = history(world)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        assert os.stat(elsewhere).st_dev != world.workspace.stat().st_dev
        (world.home / "snapshots").symlink_to(elsewhere)
        editor, session = run(world, "rm -rf .git a.txt")
        editor.prompt(session, "/undo")
    assert history(world) == before and text(world, "a.txt") == "committed\n"
    git(world, "fsck", "--full")


def test_a_scanner_that_is_killed_during_a_command_is_replaced(world, project):
    gate = Gate(world)
    editor, session = world.open("--mode", "auto")
    world.model.script(bash(f"rm .env a.txt; {gate.line}"), say("Done."))
    turn = editor.start_prompt(session, "Go")
    gate.wait()
    lines = {pid: Path(f"/proc/{pid}/cmdline") for pid in editor.family()}
    [scanner] = [pid for pid, line in lines.items() if b"record.scanner" in read_or_nothing(line)]
    os.kill(scanner, signal.SIGKILL)
    gate.open()
    turn.result(20)
    assert "Put back `.env`, `a.txt`" in answer(editor, session, "/undo")


def test_a_workspace_that_a_command_removed_comes_back(world, project):
    before = tree(world.workspace, without=".git"), history(world)
    editor, session = run(world, 'rm -rf "$PWD"', mode="full-access")
    editor.prompt(session, "/undo")
    assert (tree(world.workspace, without=".git"), history(world)) == before


def test_files_in_a_folder_that_a_command_shut_are_recovered_beside_it(world, project):
    world.configure('mode = "auto"')
    editor = as_ordinary_user(world)
    session = editor.new_session()
    world.turn(editor, session, bash("chmod 000 data"))
    editor.prompt(session, "/recover data")
    (world.workspace / "data").chmod(0o755)
    assert "only copy" in text(world, ".recovered-1/data/a.csv")


def test_the_store_may_be_deleted_while_a_session_is_open(world, project):
    editor, session = run(world, "touch b")
    shutil.rmtree(world.home / "snapshots")
    world.turn(editor, session, bash("rm .env a.txt"))
    assert "Put back `.env`, `a.txt`" in answer(editor, session, "/undo")


def test_the_sizes_are_shown(world):
    world.write("a.bin", os.urandom(3 * 2**20))
    run(world, "touch b")
    assert "share take 3 MB" in world.run("sessions", "list").stderr
    assert "3 MB for this folder" in world.run("doctor").stdout


def test_a_file_in_the_users_global_ignore_file_is_never_shown(world, project):
    world.write(world.user_home / ".config/git/ignore", "secrets.yml\n")
    world.write("secrets.yml", "key: made-up-one\n")
    editor, session = run(world, "sed -i s/one/two/ secrets.yml")
    shown = answer(editor, session, "/diff") + world.log_file(session).read_text()
    assert "secrets.yml" in answer(editor, session, "/diff")
    assert "made-up" not in shown


def test_a_file_with_the_longest_name_is_recovered_beside_itself(world, project):
    world.write("n" * 255, "only copy\n")
    editor, session = run(world, f"echo new > {'n' * 255}")
    answer(editor, session, "/recover .")
    assert text(world, f"{'n' * 200}.recovered-1") == "only copy\n"


def test_a_working_repository_stays_if_the_old_one_has_expired(world, project):
    commit = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m new"
    editor, session = run(world, f"rm -rf .git; git init -q; {commit}")
    for objects in world.home.glob("snapshots/*/git/*/objects/??"):
        shutil.rmtree(objects)
    assert "its copy has expired" in answer(editor, session, "/recover .git")
    assert not list(world.workspace.glob(".git/replaced-*"))


def test_what_the_user_saves_during_a_job_is_not_kept_as_output_which_expires_first(world, project):
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, call("bash", command="sleep 60", run_in_background=True))
    world.write(".env", "saved while the job ran\n")
    world.turn(editor, session, bash("touch b"))
    [database] = world.home.glob("snapshots/*/contents.db")
    store = SnapshotStore(database.parent, "")
    name = hashlib.sha256((world.workspace / ".env").read_bytes()).hexdigest()
    assert [is_output for each, _, _, is_output in store.listing() if each == name] == [False]
    store.close()


def test_a_whole_home_is_not_copied_and_the_user_is_asked_once(world):
    world.write(world.user_home / "diary.txt", "dear diary\n")
    editor = world.launch("--mode", "auto")
    session = editor.new_session(cwd=str(world.user_home))
    editor.answer = lambda _: "allow_once"
    world.turn(editor, session, bash("touch a"), bash("touch b"))
    [question] = editor.questions()
    assert "your whole home folder" in str(question)
    stored = (path for path in world.home.glob("snapshots/**/*") if path.is_file())
    assert not any(b"dear diary" in path.read_bytes() for path in stored)
