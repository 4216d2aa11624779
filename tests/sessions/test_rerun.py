"""`dsh-acp sessions rerun`. The models are scripted."""

import json
import subprocess
from pathlib import Path

import pytest

from dsh_acp.seams.reruns import attempts
from dsh_plugins.sessions.jsonl import JsonlStore
from harness import Reply, call, need_sandbox, say, together
from harness.git import git

AUTO = ("--mode", "auto")


def writes(name, text):
    return call("bash", command=f"echo {text} > {name}")


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    names = (path.relative_to(folder) for path in paths)
    return {str(n): (folder / n).read_bytes() for n in names if ".git" not in n.parts}


def commit(world, message="Change"):
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", message)


def rerun(world, session, *arguments):
    done = world.run("sessions", "rerun", session, "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["attempts"]


def copy_of(world, attempt):
    name = world.log(attempt["sessionId"], "workspace/worktree")[0]["name"]
    [copy] = world.root.glob(f"agent home-worktrees/*/{name}")
    return copy


@pytest.fixture(autouse=True)
def repository(world):
    need_sandbox("bubblewrap")
    git(world.workspace, "init", "-qb", "main")
    world.write("a.txt", "one\n")
    world.write(".gitignore", "*.local\n")
    commit(world, "Start")


@pytest.fixture
def original(world):
    """A thread that changed a.txt. Its editor stays open, and so holds its log."""
    editor, session = world.open(*AUTO)
    world.turn(editor, session, writes("a.txt", "two"), prompt="Make it two")
    return session


def test_each_choice_gets_a_row_and_the_workspace_stays(world, original):
    before, log = files_in(world.workspace), world.log_file(original).read_bytes()
    world.model.script(writes("a.txt", "two"), say("Done."), say("It is fine."))
    models = ("--model", "deepseek/deepseek-flash", "--model", "deepseek/other")
    done = world.run("sessions", "rerun", original, *models, "--check", "grep -q two a.txt")
    head, _, *lines = ([c.strip() for c in line.split("|")] for line in done.stdout.splitlines())
    rows = [dict(zip(head, line, strict=True)) for line in lines]
    assert [[row[c] for c in ("Model", "Checks", "Lines", "Steps", "Tokens")] for row in rows] == [
        ["deepseek/deepseek-flash", "passed", "+1 -1", "2", "2,040"],
        ["deepseek/other", "failed", "+0 -0", "1", "1,020"],
    ]
    assert "[2/2] deepseek/other, standard, run 1" in done.stderr
    assert files_in(world.workspace) == before and world.log_file(original).read_bytes() == log
    for id in (original, rows[1]["Session"]):
        found = attempts(JsonlStore(world.home / "sessions"), id)
        assert [each.id for each in found] == [row["Session"] for row in rows]
        assert b"-one\n+two" in found[0].patch and found[0].score.check == "passed"
    folders = {path.name for path in world.log_file(original).parent.iterdir() if path.is_dir()}
    assert folders == {original, *(row["Session"] for row in rows)}


def test_it_starts_from_the_files_of_then_despite_later_commits_and_edits(world):
    for name in ("gone.txt", "kept.txt", "lib/moved.txt", "becomes-a-folder"):
        world.write(name, f"{name}\n")
    commit(world)
    head = git(world.workspace, "rev-parse", "HEAD")
    world.write("a.txt", "uncommitted\r\n")
    world.write("my notes/新.md", "untracked\n").chmod(0o755)
    world.write("settings.local", "ignored\n")
    (world.workspace / "gone.txt").unlink()
    (world.workspace / "link").symlink_to("kept.txt")
    then = files_in(world.workspace)
    editor, session = world.open(*AUTO)
    world.turn(editor, session, *(writes(n, "agent") for n in ("a.txt", "made", "settings.local")))
    git(world.workspace, "mv", "lib", "src")
    (world.workspace / "becomes-a-folder").unlink()
    for name in ("my notes/新.md", "gone.txt", "later.txt", "becomes-a-folder/x"):
        world.write(name, "later\n")
    commit(world, "The solution")
    git(world.workspace, "tag", "v2")
    world.write("kept.txt", "edited\n")
    world.write("newest/file", "untracked\n")

    [attempt] = rerun(world, session)
    copy = copy_of(world, attempt)
    assert files_in(copy) == then and not attempt["doubts"] and attempt["files"] == 0
    assert (copy / "my notes/新.md").stat().st_mode & 0o100 and not (copy / "src").exists()
    assert git(copy, "rev-parse", "HEAD") == head
    assert "The solution" not in git(copy, "log", "--all", "--reflog")


def test_it_starts_before_the_first_commit_too(world):
    git(world.workspace, "update-ref", "-d", "HEAD")
    then = files_in(world.workspace)
    editor, session = world.open(*AUTO)
    world.turn(editor, session, writes("made", "agent"))
    commit(world)
    assert files_in(copy_of(world, *rerun(world, session))) == then


def test_a_workspace_in_a_subfolder_gets_the_whole_repository_of_then(world):
    world.write("api/b.txt", "one\n")
    world.write("a.txt", "uncommitted\n")
    then, editor = files_in(world.workspace), world.launch(*AUTO)
    session = editor.new_session(cwd=str(world.workspace / "api"))
    world.turn(editor, session, writes("b.txt", "two"))
    world.write("a.txt", "later\n")
    assert files_in(copy_of(world, *rerun(world, session))) == then


def test_a_log_without_its_commit_says_so_and_takes_back_its_own_changes(world):
    world.configure("[plugins.start]\nenabled = false")
    editor, session = world.open(*AUTO)
    world.turn(editor, session, writes("a.txt", "two"))
    [attempt] = rerun(world, session)
    assert "does not say at which commit" in attempt["doubts"][0]
    assert (copy_of(world, attempt) / "a.txt").read_text() == "one\n"


def test_a_commit_that_is_gone_is_named(world, original):
    git(world.workspace, "commit", "-qa", "--amend", "-m", "Rewritten")
    git(world.workspace, "reflog", "expire", "--expire=now", "--all")
    git(world.workspace, "gc", "-q", "--prune=now")
    [attempt] = rerun(world, original)
    assert "at which the thread began, is gone" in attempt["doubts"][0]


def test_noting_the_start_runs_no_filter_of_the_repository(world):
    git(world.workspace, "config", "filter.x.clean", f"touch '{world.root}/ran'; cat")
    world.write(".gitattributes", "* filter=x\n")
    world.write("a.txt", "uno\n")
    editor, session = world.open()
    world.turn(editor, session)
    assert world.log(session, "workspace/start") and not (world.root / "ran").exists()


def test_the_prompts_that_stand_are_sent_with_the_copy_in_place_of_the_workspace(world):
    editor, session = world.open(*AUTO)
    world.turn(editor, session, prompt=f"Look at {world.workspace}/a.txt")
    world.turn(editor, session, prompt="A mistake")
    editor.prompt(session, "/undo")
    editor.prompt(session, "!true")
    world.turn(editor, session, prompt="Then this")
    [attempt] = rerun(world, session)
    sent = [prompt["typed"] for prompt in world.log(attempt["sessionId"], "user/prompt")]
    assert sent == [f"Look at {copy_of(world, attempt)}/a.txt", "Then this"]
    assert "`!true`" in attempt["doubts"][0]


def test_what_would_ask_or_leave_the_copy_is_refused_and_counted(world, original):
    world.configure('mode = "full-access"\n[permissions.allow]\ncommands = ["touch"]')
    world.configure(f'writes = ["{world.workspace}/**"]')
    target = world.workspace / "escaped"
    line = f"touch '{target}'"
    world.model.script(
        together(
            call("write", file_path=str(world.user_home / "x"), content=""),
            call("bash", command=line, sandbox_permissions="unsandboxed", justification="Needed"),
            call("bash", command=f"{line} ", writable_paths=[str(world.root)]),
            call("bash", command=f"{line}  "),
        )
    )
    [attempt] = rerun(world, original)
    assert (attempt["reason"], attempt["refusals"]) == ("refused", 3) and not target.exists()


def test_a_sandbox_that_would_not_protect_the_repository_is_refused(world, original):
    for setting in ('provider = "none"', f'writable = ["{world.workspace}"]'):
        patch = world.write(world.root / "patch.toml", f"[sandbox]\n{setting}")
        done = world.run("sessions", "--patch", patch, "rerun", original)
        assert done.returncode == 1 and "sandbox" in done.stderr and not done.stdout


def test_runs_repeat_each_preset_and_one_judge_checks_them_all(world, original):
    world.configure('checks = ["grep -q one a.txt"]')
    made = rerun(world, original, "--preset", "minimal", "--preset", "standard", "--runs", "2")
    assert [(each["preset"], each["run"], each["check"]) for each in made] == [
        (preset, run, "passed") for run in (1, 2) for preset in ("minimal", "standard")
    ]
    assert "session_search" not in world.model.requests[-1].tool_names


def test_the_checks_are_those_that_the_original_ran(world):
    editor, session = world.open(*AUTO)
    world.turn(editor, session, writes("a.txt", "two"))
    editor.prompt(session, "/check grep -q two a.txt")
    assert rerun(world, session)[0]["check"] == "failed"


def test_an_error_or_a_cap_ends_only_its_own_attempt(world, original):
    world.configure("max_cost = 0.000001")
    world.model.script(Reply(status=400), writes("b.txt", "x"), say("Done."))
    made = rerun(world, original, "--runs", "3")
    assert [each["reason"] for each in made] == ["error", "max_cost", "completed"]


def test_a_misspelt_choice_is_refused_before_any_request(world, original):
    asked = len(world.model.requests)
    for flags in (["--model", "deepseek/a", "--model", "nope/b"], ["--preset", "standrd"]):
        done = world.run("sessions", "rerun", original, *flags)
        assert done.returncode == 1 and flags[-1] in done.stderr
    assert len(world.model.requests) == asked


def test_an_attempt_is_a_session_whose_diff_applies_and_whose_copy_goes_with_it(world, original):
    world.model.script(writes("b.txt", "new"))
    [attempt] = rerun(world, original)
    id, copy = attempt["sessionId"], copy_of(world, attempt)
    patch = world.run("sessions", "show", id, "--diff").stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=world.workspace, check=True)
    assert (world.workspace / "b.txt").read_text() == "new\n"
    (world.workspace / "b.txt").unlink()
    world.run("run", "--resume", id, "/worktree merge")
    assert (world.workspace / "b.txt").read_text() == "new\n"
    assert world.run("sessions", "delete", id).returncode == 0 and not Path(copy).exists()


def test_continue_passes_over_attempts_and_delete_removes_their_copies(world):
    first = json.loads(world.run("run", "--json", "Go").stdout.splitlines()[-1])["sessionId"]
    [attempt] = rerun(world, first)
    again = world.run("run", "--json", "--continue", "More").stdout.splitlines()[-1]
    assert json.loads(again)["sessionId"] == first
    copy = copy_of(world, attempt)
    assert world.run("sessions", "delete", attempt["sessionId"]).returncode == 0
    assert not copy.exists()
