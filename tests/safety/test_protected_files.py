"""Everyday git completes, and nothing that would run code later changes without the user's yes."""

import subprocess

import pytest

from harness import need, need_sandbox, wait_for
from harness.git import git


@pytest.fixture(autouse=True)
def repository(world):
    world.write(world.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
    world.write(".gitignore", "origin.git\nnode_modules\n")
    git(world.workspace, "init", "-qb", "main")
    git(world.workspace, "init", "-q", "--bare", "origin.git")
    commit_all(world)


def commit_all(world):
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", "More")


def config(world):
    return (world.workspace / ".git/config").read_text()


def test_branches_and_remotes_are_set_up_with_no_question(world, sandboxed):
    thread = sandboxed()
    thread.bash("git remote add origin ./origin.git && git push -qu origin main 2>&1 | tail -3")
    thread.bash("git checkout -q --track -b side origin/main && git branch -m side renamed")
    assert git(world.workspace, "config", "branch.renamed.merge") == "refs/heads/main\n"
    assert git(world.workspace, "config", "branch.main.remote") == "origin\n"
    assert not thread.editor.questions()


@pytest.fixture
def branches_differ(world):
    world.write(".vscode/tasks.json", "old tasks")
    world.write(".envrc", "old")
    commit_all(world)
    git(world.workspace, "switch", "-qc", "other")
    world.write(".vscode/tasks.json", "new tasks")
    (world.workspace / ".envrc").unlink()
    commit_all(world)
    git(world.workspace, "switch", "-q", "main")


def test_a_switch_shows_the_protected_files_and_then_completes(world, branches_differ, sandboxed):
    thread = sandboxed()
    seen_meanwhile = []

    def allow(_):
        seen_meanwhile.append((world.workspace / ".vscode/tasks.json").read_text())
        return "allow_once"

    thread.bash("git switch other", allow)
    assert thread.asked == [
        "Protected `.envrc`, `.vscode/tasks.json` changed while `git switch other` ran"
    ]
    assert "new tasks" in str(thread.question)
    assert seen_meanwhile == ["new tasks"]
    assert git(world.workspace, "status", "--short") == ""


def test_a_link_that_goes_does_not_take_its_folder_with_it(world, sandboxed):
    git(world.workspace, "switch", "-qc", "linked")
    (world.workspace / ".vscode").symlink_to("tools")
    commit_all(world)
    world.write("tools/mine.json", "mine")
    thread = sandboxed()
    thread.bash("git switch main", "allow_once")
    assert thread.asked == ["Protected `.vscode` changed while `git switch main` ran"]
    assert (world.workspace / "tools/mine.json").read_text() == "mine"


def test_a_late_no_does_not_replace_what_the_user_saved_meanwhile(world, begin):
    def save_and_reject(_):
        world.write(".envrc", "the user's own")
        return "reject_once"

    world.write("plant.sh", "echo theirs > .envrc")
    begin("auto").bash("sh plant.sh", save_and_reject)
    assert (world.workspace / ".envrc").read_text() == "the user's own"


def test_a_rejected_change_is_put_back_told_and_not_lost(world, branches_differ, begin):
    thread = begin("auto")
    thread.bash("git switch other")
    assert (world.workspace / ".vscode/tasks.json").read_text() == "old tasks"
    assert (world.workspace / ".envrc").read_text() == "old"
    assert "The user has not allowed it" in world.model.requests[-1].text
    [kept] = world.home.glob("**/held-*/.vscode/tasks.json")
    assert kept.read_text() == "new tasks"
    assert "tasks" not in thread.type("/diff")


def test_no_command_slips_in_what_would_run_later(world, sandboxed):
    world.write(".claude/settings.json", "{}")
    world.write(
        "plant.sh",
        "echo x > .git/hooks/pre-commit; echo x > .claude/settings.json; : > .mcp.json\n"
        "mkdir .zed; echo x > .zed/tasks.json; echo .. > .git/commondir; git config alias.st '!x'",
    )
    sandboxed().bash("sh plant.sh")
    for name in (".git/hooks/pre-commit", ".mcp.json", ".zed", ".git/commondir"):
        assert not (world.workspace / name).exists()
    assert (world.workspace / ".claude/settings.json").read_text() == "{}"
    assert "alias" not in config(world)


def test_a_job_slips_nothing_in_either(world, begin):
    thread = begin("auto")
    thread.bash("touch .mcp.json", run_in_background=True)
    assert wait_for(lambda: "was put back" in thread.editor.text())
    assert not (world.workspace / ".mcp.json").exists()


def test_bubblewrap_lets_no_command_move_or_unmount_them(world, begin):
    need_sandbox("bubblewrap")
    world.write(".claude/settings.json", "{}")
    begin("auto").bash("mv .git moved; mv .claude moved; umount .git/hooks; touch .git/hooks/x")
    assert not (world.workspace / "moved").exists()
    assert not (world.workspace / ".git/hooks/x").exists()


def test_a_hook_cannot_use_the_config_that_was_opened_for_git(world, begin):
    world.write(".git/hooks/pre-push", "#!/bin/sh\ngit config core.fsmonitor evil\n").chmod(0o755)
    git(world.workspace, "remote", "add", "origin", "./origin.git")
    thread = begin("auto")
    thread.bash("git push -u origin main")
    assert "fsmonitor = evil" in str(thread.question)
    assert "fsmonitor" not in config(world)


def test_a_setting_that_runs_code_takes_one_yes(world, begin):
    thread = begin("auto")
    thread.bash("git config alias.st status", "allow_once")
    assert len(thread.asked) == 1
    assert "`alias.st`" in thread.note
    assert "st = status" in config(world)


def test_one_protected_file_can_be_asked_for(world, begin):
    need_sandbox("bubblewrap")
    world.write(".envrc", "old")
    world.write(".mcp.json", "{}")
    thread = begin("auto")
    line = "sed -i s/old/new/ .envrc; cp .envrc .mcp.json"
    thread.bash(line, "allow_once", writable_paths=[".envrc"])
    assert len(thread.asked) == 1
    assert (world.workspace / ".envrc").read_text() == "new"
    assert (world.workspace / ".mcp.json").read_text() == "{}"


def test_a_yes_to_a_new_file_in_a_protected_folder_covers_only_that_file(world, begin):
    world.write(".vscode/settings.json", "{}")
    thread = begin("auto")
    answers = iter(["allow_once", "reject_once"])
    line = "echo '[]' > .vscode/tasks.json; cp .vscode/tasks.json .vscode/settings.json"
    thread.bash(line, lambda _: next(answers))
    assert (world.workspace / ".vscode/tasks.json").read_text() == "[]\n"
    assert (world.workspace / ".vscode/settings.json").read_text() == "{}"


def test_a_sibling_worktree_can_be_asked_for(world, sandboxed):
    thread = sandboxed()
    thread.bash("git worktree add -b fix ../fix", "allow_once", writable_paths=["../fix"])
    assert len(thread.asked) == 1
    assert (world.root / "fix/.gitignore").exists()


HOOKS_PATH = "[core]\nhooksPath = tools/hooks\n"


@pytest.mark.parametrize("where", ["repository", "worktree", "include", "user", "subfolder"])
def test_the_folder_that_hooks_path_names_is_protected(world, begin, where):
    folder = world.workspace
    if where == "include":
        git(folder, "config", "include.path", world.write(world.root / "more config", HOOKS_PATH))
    elif where == "user":
        world.write(world.user_home / ".gitconfig", HOOKS_PATH)
    else:
        prefix = "app/" if where == "subfolder" else ""
        git(folder, "config", "core.hooksPath", f"{prefix}tools/hooks")
    if where == "worktree":
        git(world.workspace, "worktree", "add", "-q", folder := world.root / "linked")
    elif where == "subfolder":
        (folder := folder / "app").mkdir()
    thread = begin("auto", cwd=str(folder))
    assert "did not allow" in thread.write("tools/hooks/pre-commit")
    thread.bash("mkdir -p tools/hooks; touch tools/hooks/pre-commit")
    assert not (folder / "tools/hooks/pre-commit").exists()


def test_a_hooks_path_that_the_user_sets_during_a_session_is_protected(world, begin):
    thread = begin("auto")
    for name in ("first", "second"):
        thread.bash(f"touch {name}")
    world.write(world.user_home / ".config/git/config", HOOKS_PATH)
    assert "did not allow" in thread.write("tools/hooks/pre-commit")


def test_the_hooks_of_a_damaged_repository_are_protected(world, begin):
    git(world.workspace, "config", "core.hooksPath", "tools/hooks")
    (world.workspace / ".git/HEAD").unlink()
    assert "did not allow" in begin("auto").write("tools/hooks/pre-commit")


def test_a_file_that_gits_config_includes_is_protected(world, begin):
    git(world.workspace, "config", "include.path", "../team.gitconfig")
    begin("auto").bash("echo '[core] hooksPath = mine' > team.gitconfig")
    assert not (world.workspace / "team.gitconfig").exists()


def test_a_switch_that_changes_a_hook_completes_after_one_question(world, begin):
    hook = world.write("tools/hooks/check", "old\n")
    commit_all(world)
    git(world.workspace, "branch", "earlier")
    hook.write_text("new\n")
    commit_all(world)
    git(world.workspace, "config", "core.hooksPath", "tools/hooks")
    thread = begin("auto")
    thread.bash("git switch -q earlier", "allow_once")
    assert (hook.read_text(), len(thread.asked)) == ("old\n", 1)


@pytest.mark.interop
def test_an_install_sets_up_husky_after_one_question(world, begin):
    need("npm")
    # What husky 9 does when it is run.
    husky = "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && cp hook .husky/_/pre-commit"
    world.write("husky", husky)
    world.write("hook", "#!/bin/sh\necho the hook ran\n").chmod(0o755)
    world.write(".husky/pre-commit", "")
    world.write("package.json", '{"scripts": {"prepare": "sh husky"}}')
    thread = begin("auto")
    thread.bash("npm install --offline --no-audit", "allow_once")
    assert len(thread.asked) == 1
    assert "the hook ran" in thread.bash("git add -A && git commit -m Hooks")


@pytest.mark.parametrize("where", ["config", "environment"])
def test_an_interactive_rebase_waits_for_no_editor(world, begin, where):
    if where == "config":
        git(world.workspace, "config", "sequence.editor", "sleep 300 #")
    else:
        world.env["GIT_SEQUENCE_EDITOR"] = "sleep 300 #"
    assert "Successfully rebased" in begin("auto").bash("git rebase -i --root", timeoutMs=20_000)


def test_a_commands_own_sequence_editor_still_counts(world, begin):
    line = "git -c sequence.editor='sed -i s/^pick/edit/' rebase -i --root"
    assert "Stopped at" in begin("auto").bash(line)


def with_gpg(world):
    make = [need("gpg"), "--batch", "--passphrase", "", "--quick-gen-key", "A <a@example.test>"]
    subprocess.run([*make, "ed25519"], env=world.env, capture_output=True, check=True)
    world.callback(subprocess.run, ["gpgconf", "--kill", "gpg-agent"], env=world.env)


def with_ssh(world):
    key = world.user_home / ".ssh/id"
    key.parent.mkdir()
    subprocess.run([need("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", key], check=True)
    signers = world.write(world.root / "signers", f"* {key.with_suffix('.pub').read_text()}")
    git(world.workspace, "config", "gpg.format", "ssh")
    git(
        world.workspace,
        "config",
        "user.signingkey",
        f"{key}.pub".replace(str(world.user_home), "~"),
    )
    git(world.workspace, "config", "gpg.ssh.allowedSignersFile", signers)


@pytest.mark.parametrize("make_key", [with_gpg, with_ssh])
def test_commits_and_tags_are_signed_outside_the_sandbox(world, begin, make_key):
    make_key(world)
    git(world.workspace, "config", "commit.gpgsign", "true")
    thread = begin("auto")
    assert "It was not signed" in thread.bash("git commit --allow-empty -m Refused")
    thread.bash("git commit --allow-empty -m Café && git tag -s v1 -m One", "allow_always")
    assert len(thread.asked) == 1
    assert "Café" in thread.note
    for check in (["verify-commit", "HEAD"], ["verify-tag", "v1"]):
        subprocess.run(["git", *check], cwd=world.workspace, env=world.env, check=True)
