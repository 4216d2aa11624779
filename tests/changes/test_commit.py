"""`/commit` and `/pr`, with real git."""

import subprocess

import pytest

from harness import need, say
from harness.rewinding import commit_all, git
from harness.threads import Thread, numbered


@pytest.fixture
def file(world):
    file = world.write("a.txt", numbered(20))
    world.write(".gitignore", ".env\n")
    commit_all(world)
    return file


@pytest.fixture
def thread(world, file):
    return Thread(world)


def shown(world, name):
    return git(world, "show", name).decode()


def subjects(world):
    return git(world, "log", "--format=%s").decode().splitlines()


def hook(world, script):
    world.write(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_only_the_threads_hunks_are_committed_and_what_was_staged_stays(world, thread, file):
    world.write("a.txt", numbered(20, _10="staged"))
    world.write("b.txt", "staged too\n")
    git(world, "add", ".")
    thread.edit("a.txt", "line 3\n", "ours\n")
    world.write("a.txt", everything := numbered(20, _3="ours", _4="mine", _10="staged"))
    said = thread.type('/commit -m "Say $(it) `so`"')
    assert "+ours" in said and "mine" not in said and "Committed" in said
    assert subjects(world) == ["Say $(it) `so`", "All"] and file.read_text() == everything
    assert shown(world, "HEAD:a.txt") == numbered(20, _3="ours")
    assert shown(world, ":a.txt") == numbered(20, _3="ours", _10="staged")
    assert git(world, "status", "--porcelain") == b"MM a.txt\nA  b.txt\n"
    assert "has committed your work" in thread.told()


def test_it_asks_once_in_every_mode_and_no_means_no(world, thread):
    thread.edit("a.txt", "line 3\n", "ours\n")
    thread.editor.choose(thread.id, "mode", "full-access")
    thread.editor.answer = lambda _: "reject_once"
    assert "Nothing was committed" in thread.type("/commit No")
    thread.editor.choose(thread.id, "mode", "plan")
    assert "Nothing may change" in thread.type("/commit No")
    thread.editor.choose(thread.id, "mode", "ask")
    thread.editor.answer = lambda _: "allow_once"
    thread.type("/commit Yes")
    assert subjects(world) == ["Yes", "All"] and len(thread.editor.questions()) == 2


def test_new_deleted_binary_linked_and_executable_files(world, file):
    world.write("gone", "x\n")
    world.write("tool", "x\n")
    commit_all(world)
    thread = Thread(world)
    thread.run(
        r"rm gone; chmod +x tool; printf '\0\1' >bin; ln -s a.txt link; : >empty; mkdir 'a b';"
        "echo é >'a b/:(é) *'; git init -q inner; echo x >inner/x"
    )
    thread.write(".env", "A=1\n")
    said = thread.type("/commit All kinds")
    assert "git ignores them: `.env`" in said and "not in this repository: `inner/x`" in said
    assert git(world, "status", "--porcelain") == b"?? inner/\n"
    assert "nothing to commit" in thread.type("/commit Again")


def test_a_second_commit_has_what_came_after_the_first(world, thread):
    thread.edit("a.txt", "line 3\n", "first\n")
    thread.write("new.txt", "one\n")
    thread.type("/commit One")
    thread.edit("a.txt", "first\n", "second\n")
    thread.write("new.txt", "two\n")
    git(world, "commit", "-am", "By hand")
    thread.edit("a.txt", "second\n", "third\n")
    thread.run("rm new.txt")
    assert "Left out" not in thread.type("/commit Three")
    assert git(world, "status", "--porcelain") == b""


def test_a_staged_earlier_version_of_the_threads_work_is_brought_up_to_date(world, thread):
    thread.run(r"sed -i 3s/line/first/ a.txt; printf '\0a' >bin; echo one >new")
    git(world, "add", ".")
    thread.run(r"sed -i 3s/first/second/ a.txt; printf '\0b' >bin; echo two >new")
    thread.type("/commit Second")
    assert git(world, "status", "--porcelain") == b""


def test_a_committed_deletion_that_is_undone_can_be_committed_too(world, thread):
    thread.run("rm a.txt")
    thread.type("/commit Delete")
    thread.type("/undo")
    thread.type("/commit Bring back")
    assert shown(world, "HEAD:a.txt") == numbered(20)


def test_a_file_of_the_users_that_git_does_not_know_stays_out(world, thread):
    world.write("mine.txt", "mine\n")
    thread.write("mine.txt", "mine\nours\n")
    assert "others' changes: `mine.txt:2`" in thread.type("/commit No")
    assert subjects(world) == ["All"]


def test_a_hunk_that_cannot_be_parted_from_the_users_is_named(world, thread):
    world.write("a.txt", numbered(20, _3="mine"))
    thread.write("a.txt", numbered(20, _3="mine, changed", _12="ours"))
    assert "cannot be parted from others' changes: `a.txt:3`" in thread.type("/commit Part")
    assert shown(world, "HEAD:a.txt") == numbered(20, _12="ours")


def test_a_failing_hook_loses_nothing_and_the_model_hears_why(world, thread, file):
    hook(world, "git diff --cached --name-only; echo Too shabby >&2; exit 1")
    world.write("b.txt", "staged\n")
    git(world, "add", "b.txt")
    thread.edit("a.txt", "line 3\n", "ours\n")
    said = thread.type("/commit Try")
    assert "Nothing was committed" in said and "a.txt\nToo shabby" in said
    assert git(world, "status", "--porcelain") == b" M a.txt\nA  b.txt\n"
    assert "Too shabby" in thread.told()


def test_what_a_hook_adds_to_the_commit_is_named(world, thread):
    hook(world, "sed -i s/ours/tidy/ a.txt; git add a.txt")
    thread.edit("a.txt", "line 3\n", "ours\n")
    assert "A hook changed what went into it: `a.txt`" in thread.type("/commit Tidy")
    assert git(world, "status", "--porcelain") == b""


def test_the_commit_is_signed_as_any_other(world, thread):
    key = world.user_home / ".ssh/key"
    key.parent.mkdir()
    subprocess.run([need("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": "1"}.items():
        git(world, "config", "--global", name, value)
    thread.edit("a.txt", "line 3\n", "ours\n")
    thread.type("/commit Signed")
    assert b"SSH SIGNATURE" in git(world, "cat-file", "commit", "HEAD")


def test_line_endings_are_converted_as_by_git_add(world):
    world.write(".gitattributes", "*.txt text eol=crlf\n")
    world.write("a.txt", numbered(9).replace("\n", "\r\n"))
    commit_all(world)
    thread = Thread(world)
    thread.edit("a.txt", "line 3\n", "ours\n")
    thread.type("/commit Convert")
    assert shown(world, "HEAD:a.txt") == numbered(9, _3="ours")
    assert git(world, "status", "--porcelain") == b""


def test_the_first_commit_from_a_subfolder(world):
    git(world, "init")
    git(world, "config", "user.name", "t")
    git(world, "config", "user.email", "t@example.org")
    world.write("sub/mine", "")
    editor = world.launch("--mode", "auto")
    thread = Thread(world, editor, editor.new_session(cwd=str(world.workspace / "sub")))
    thread.write("a", "x\n")
    thread.type("/commit First")
    assert git(world, "ls-tree", "-r", "--name-only", "HEAD") == b"sub/a\n"


def test_what_cannot_be_committed_says_why(world):
    thread = Thread(world)
    thread.write("a", "x\n")
    assert "needs a git repository" in thread.type("/commit No")
    commit_all(world)
    world.write(".git/MERGE_HEAD", git(world, "rev-parse", "HEAD"))
    assert "middle of a merge" in thread.type("/commit No")


def test_nothing_is_committed_if_head_moves_during_the_question(world, thread):
    thread.edit("a.txt", "line 3\n", "ours\n")
    thread.editor.answer = lambda _: git(world, "commit", "--allow-empty", "-mX") and "allow_once"
    assert "changed meanwhile" in thread.type("/commit Late")
    assert subjects(world) == ["X", "All"]


def test_what_is_staged_during_the_question_stays_staged(world, thread):
    def stage(_):
        world.write("a.txt", numbered(20, _3="ours", _9="mine"))
        git(world, "add", "a.txt")
        return "allow_once"

    thread.edit("a.txt", "line 3\n", "ours\n")
    thread.editor.answer = stage
    assert "changed meanwhile" in thread.type("/commit Late")
    assert "mine" in shown(world, ":a.txt")


def test_with_no_message_the_model_drafts_one_from_the_history(world, thread):
    git(world, "commit", "--allow-empty", "-m", "fix(core): earlier")
    thread.edit("a.txt", "line 3\n", "ours\n", prompt="Fix line three")
    world.model.summary = say("```\nfix(a): fix it\n\nIt was broken.\n```")
    thread.type("/commit")
    asked = world.model.side_requests[-1].text
    assert all(part in asked for part in ("fix(core): earlier", "Fix line three", "+ours"))
    assert git(world, "log", "-1", "--format=%B") == b"fix(a): fix it\n\nIt was broken.\n\n"


def test_pr_has_the_models_words_and_the_logs_checks(world, thread):
    world.write("test_a.py", "def test_a(): assert False\n")
    thread.run("ruff check --no-cache .")
    thread.edit("a.txt", "line 3\n", "ours\n", prompt="Fix line three")
    thread.run("pytest -q | tail -1")
    world.model.summary = say("Fix the third line\n\nIt was broken.")
    said = thread.type("/pr")
    assert "Fix line three" in world.model.side_requests[-1].text
    assert "```\nFix the third line\n```" in said and "It was broken." in said
    assert "`pytest -q` failed after the last change" in said
    assert "`ruff check --no-cache .` passed before the last change" in said


@pytest.mark.parametrize(
    "lines",
    [
        ["git stash -u", "git stash pop"],
        ["git stash -u", "git commit --allow-empty -m Between", "git stash pop"],
        ["git add -N .; git diff --binary >.git/p; git reset --hard", "git apply .git/p"],
    ],
)
def test_the_users_work_that_is_set_aside_and_brought_back_stays_out(world, file, lines):
    for name in ("bin", "gone"):
        world.write(name, "\0a")
    commit_all(world)
    world.write("a.txt", numbered(20, _3="mine").replace("line 9\n", ""))
    world.write("bin", "\0b")
    world.write("notes", "mine\n")
    (world.workspace / "gone").unlink()
    thread = Thread(world)
    thread.write("b.txt", "ours\n")
    thread.edit("a.txt", "line 15\n", "ours\n")
    for line in lines:
        thread.run(line)
    assert "Left out" not in thread.type("/commit Ours")
    assert git(world, "show", "--format=", "--name-only") == b"a.txt\nb.txt\n"
    assert shown(world, "HEAD:a.txt") == numbered(20, _15="ours")


def test_a_pop_onto_newer_work_claims_none_of_the_users_lines(world, thread):
    thread.edit("a.txt", "line 9\n", "first\n")
    world.write("a.txt", numbered(20, _3="mine", _9="first, mended"))
    thread.run("git stash")
    thread.run("sed -i 15s/.*/ours/ a.txt; git add a.txt")
    thread.run("git stash pop")
    assert "others' changes: `a.txt:9`" in thread.type("/commit Ours")
    assert shown(world, "HEAD:a.txt") == numbered(20, _15="ours")


@pytest.mark.parametrize(
    "script",
    [
        "git diff --cached --name-only | xargs git add",
        "sed -i s/mine/tidy/ a.txt; git add a.txt",
        "git add notes",
    ],
)
def test_a_commit_to_which_a_hook_adds_the_users_work_is_taken_back(world, thread, script):
    hook(world, script)
    thread.edit("a.txt", "line 3\n", "ours\n")
    world.write("a.txt", numbered(20, _3="ours", _15="mine"))
    world.write("notes", "mine\n")
    said = thread.type("/commit Ours")
    assert "Nothing was committed" in said and "a hook added changes" in said
    assert subjects(world) == ["All"]
    assert git(world, "status", "--porcelain") == b" M a.txt\n?? notes\n"


def test_the_index_gets_what_a_hook_added(world, thread):
    world.write("gen.txt", "old\n")
    commit_all(world)
    hook(world, "echo new | tee gen.txt >'more gen'; git add gen.txt 'more gen'")
    thread.edit("a.txt", "line 3\n", "ours\n")
    world.write("a.txt", numbered(20, _3="ours", _15="mine"))
    assert "`gen.txt`, `more gen`" in thread.type("/commit Ours")
    assert git(world, "status", "--porcelain") == b" M a.txt\n"


@pytest.mark.parametrize(
    "lines",
    [
        ["mv a.txt d.txt"],
        ["git mv a.txt d.txt; sed -i 9s/line/ours/ d.txt"],
        ["cp a.txt d.txt", "rm a.txt"],
        ["mv a.txt c.txt", "mv c.txt d.txt"],
        ["mv notes d.txt"],
    ],
)
def test_a_moved_file_with_the_users_lines_stays_out(world, thread, lines):
    world.write("a.txt", numbered(20, _3="mine"))
    world.write("notes", "mine\n")
    for line in [*lines, "echo ours >b.txt"]:
        thread.run(line)
    assert "`d.txt`" in thread.type("/commit Move").partition("Left out")[2]
    assert git(world, "show", "--format=", "--name-status") == b"A\tb.txt\n"


def test_a_move_whose_new_file_stays_out_deletes_nothing(world, thread):
    thread.run("mv a.txt d.txt")
    world.write("d.txt", numbered(20, _3="mine"))
    assert "nothing to commit" in thread.type("/commit Move")


def test_moves_of_the_threads_own_work_are_committed(world, thread):
    thread.edit("a.txt", "line 3\n", "ours\n")
    for line in ("mv a.txt c.txt", "mv c.txt d.txt", "echo more >>d.txt"):
        thread.run(line)
        assert "Left out" not in thread.type("/commit Move")
        assert git(world, "status", "--porcelain") == b""
