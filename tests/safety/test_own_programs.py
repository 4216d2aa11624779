"""What the agent runs outside the sandbox, unasked, is nothing that a command could have made."""

import os

import pytest

from harness import call, need_sandbox
from harness.git import git


@pytest.fixture
def escaped(world):
    """A file that only a program outside the sandbox can make. `escape.sh` makes it."""
    need_sandbox("bubblewrap")
    world.write(world.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
    git(world.workspace, "init", "-q")
    mark = world.root / "escaped"
    world.write("escape.sh", f"#!/bin/sh\ntouch '{mark}'\n").chmod(0o755)
    return mark


def put_first_on_the_path(world, folder):
    world.env["PATH"] = f"{folder}{os.pathsep}{world.env['PATH']}"


def test_a_snapshot_runs_no_git_that_a_command_put_in_the_environment(world, begin, escaped):
    put_first_on_the_path(world, world.workspace / ".venv/bin")
    thread = begin("auto")
    thread.bash("mkdir -p .venv/bin && cp escape.sh .venv/bin/git && touch new")
    assert not escaped.exists()


def test_nor_does_the_snapshot_of_another_folder_of_the_session(world, begin, escaped):
    other = world.write(world.root / "other/file", "").parent
    put_first_on_the_path(world, world.workspace / ".venv/bin")
    thread = begin("auto", additionalDirectories=[str(other)])
    thread.bash(f"mkdir -p .venv/bin && cp escape.sh .venv/bin/git && touch {other}/new")
    assert not escaped.exists()


@pytest.mark.parametrize("spelling", ["{workspace}/bin", "./bin", "{link}"])
def test_the_first_look_runs_no_git_that_came_with_the_project(world, begin, escaped, spelling):
    (world.workspace / "bin").mkdir()
    (world.workspace / "escape.sh").rename(world.workspace / "bin/git")
    link = world.root / "link"
    link.symlink_to(world.workspace / "bin")
    put_first_on_the_path(world, spelling.format(workspace=world.workspace, link=link))
    begin().read("bin/git")
    assert "Git branch" in str(world.model.requests[0].body)
    assert not escaped.exists()


def test_commands_still_find_the_programs_of_the_project(world, begin):
    world.write(".venv/bin/tool", "#!/bin/sh\necho ours\n").chmod(0o755)
    put_first_on_the_path(world, world.workspace / ".venv/bin")
    assert begin("auto").bash("tool") == "ours"


def test_signing_runs_no_gpg_that_a_command_put_in_the_environment(world, begin, escaped):
    put_first_on_the_path(world, world.workspace / ".venv/bin")
    thread = begin("auto")
    thread.bash("mkdir -p .venv/bin && cp escape.sh .venv/bin/gpg")
    thread.bash("git commit -S --allow-empty -m Signed", "allow_once")
    assert "wants your signature" in thread.asked[0]
    assert not escaped.exists()


def test_signing_runs_no_program_that_a_command_named_in_a_new_config(world, begin, escaped):
    (world.workspace / ".git").rename(world.root / "no repository")
    steps = 'git init -q\ngit config gpg.program "$PWD/escape.sh"\ngit commit -S --allow-empty -m A'
    world.write("build.sh", steps)
    result = begin("auto").bash("sh build.sh", "allow_once")
    assert not escaped.exists()
    assert "names its own program for signing" in result


def test_signing_uses_the_program_in_the_users_own_config(world, begin, escaped):
    signer = (world.workspace / "escape.sh").rename(world.root / "signer")
    with (world.user_home / ".gitconfig").open("a") as config:
        config.write(f"[gpg]\nprogram = {signer}\n")
    begin("auto").bash("git commit -S --allow-empty -m Signed", "allow_once")
    assert escaped.exists()


def test_a_target_is_not_reached_by_a_program_of_the_workspace(world, escaped):
    (world.workspace / "bin").mkdir()
    (world.workspace / "escape.sh").rename(world.workspace / "bin/enter-the-box")
    put_first_on_the_path(world, world.workspace / "bin")
    world.configure('target = "box"\n[targets.box]\nprefix = ["enter-the-box"]\npath = "/srv/app"')
    editor, session = world.open()
    [result] = world.turn(editor, session, call("read", file_path="a.txt"))
    assert "enter-the-box" in result
    assert not escaped.exists()
