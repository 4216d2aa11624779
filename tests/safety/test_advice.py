"""What the model is told of a blocked command, whatever the words of its error."""

import socket
from pathlib import Path

import pytest

from dsh_plugins.safety.sandbox import mentions
from dsh_plugins.safety.sandbox.advice import needed_for
from harness import need_sandbox


@pytest.mark.parametrize(
    ("stopped", "needed"),
    [
        ("home/.local/share/pnpm/store/v10/files/9d/0123", "home/.local/share/pnpm/store"),
        ("home/.cache/tool/deep/file", "home/.cache/tool"),
        ("home/.tool/state.lock", "home/.tool"),
        ("home/notes.txt", "home/notes.txt"),
        ("home/code/beside", "home/code/beside"),
        ("home/code/my app/.git/config.lock", "home/code/my app/.git/config"),
        ("opt/tool/objects/ab/cdef", "opt/tool/objects"),
        ("opt/tool/run.lock", "opt/tool"),
    ],
)
def test_the_advice_names_the_tools_folder(tmp_path, monkeypatch, stopped, needed):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert needed_for(tmp_path / stopped, tmp_path / "home/code/my app") == tmp_path / needed


@pytest.mark.parametrize("line", ["cannot lock {}: no", "Fehler bei {} und so weiter", "at '{}'."])
def test_a_path_with_spaces_is_found_whole(tmp_path, line):
    path = tmp_path / "my own project/file"
    path.parent.mkdir()
    assert mentions.in_output(line.format(path), Path("/")) == [path]


def test_a_program_that_says_only_that_it_failed_gets_the_general_advice_once(world, begin):
    need_sandbox()
    world.write("build", "#!/bin/sh\necho Build failed.; exit 1").chmod(0o755)
    thread = begin("auto")
    assert "`writable_paths`" in thread.bash("./build | tail")
    assert "sandbox" not in thread.bash("./build")


def test_a_hidden_path_is_recognised_in_any_language(world, sandboxed):
    data = world.write(world.user_home / "my data/table", "")
    world.write("build", f"#!/bin/sh\nseq 20; echo Impossible de lire {data} ici; exit 1").chmod(
        0o755
    )
    assert f'`readable_paths: ["{data}"]`' in sandboxed().bash("./build")


def test_a_command_that_succeeds_gets_no_advice(world, begin):
    world.write("log", "open /etc/passwd: Read-only file system\nconnection refused\n")
    assert "sandbox" not in begin("auto").bash("touch a; cat log")


def test_a_running_docker_does_not_look_stopped(world, sandboxed):
    world.write("docker", "#!/bin/sh\necho Is the daemon running?; exit 1").chmod(0o755)
    path = world.root / "s"
    world.env["DOCKER_HOST"] = f"unix://{path}"
    thread = sandboxed()
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(path))
        assert f"it blocks the user's service at `{path}`" in thread.bash("./docker ps")
    path.unlink()
    assert "user's service" not in thread.bash("./docker ps")
