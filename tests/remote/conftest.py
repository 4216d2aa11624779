"""Targets to test on, all this machine: a real sshd on loopback, busybox, a stand-in for E2B."""

import getpass
import json
import os
import runpy
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from harness import need, wait_for

STAND_INS = Path(__file__).with_name("stand_ins")


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """The address of a server that takes only a key made here, and lives for the tests."""
    server, folder = need("/usr/sbin/sshd"), tmp_path_factory.mktemp("ssh")
    for name in ("host", "user"):
        subprocess.run([need("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", folder / name])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"box {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host box\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nHostKeyAlias box\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known\nControlPath {folder}/%h\n"
    )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\nPermitUserRC no\n"
        f"SetEnv HOME={folder} ON_THE_BOX=yes\n"
    )
    (folder / ".bashrc").write_text("echo Welcome to the box\n")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # otherwise made by its service
    log = folder / "log"
    with subprocess.Popen([server, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        assert wait_for(lambda: log.exists() and "listening" in log.read_text())
        yield {"ssh": "box", "options": ["-F", str(folder / "config")]}
        process.terminate()


@pytest.fixture(scope="session")
def busybox(tmp_path_factory):
    """A target with no bash, git, ripgrep or GNU utility."""
    folder = tmp_path_factory.mktemp("busybox")
    subprocess.run([need("busybox"), "--install", "-s", folder], check=True)
    return {"prefix": ["env", "-i", f"PATH={folder}", "ON_THE_BOX=yes"]}


@pytest.fixture
def prefix():
    return {"prefix": ["env", "-i", "PATH=/usr/bin:/bin", "ON_THE_BOX=yes"]}


@pytest.fixture
def with_ripgrep():
    path = f"PATH={Path(sys.executable).parent}:/usr/bin:/bin"
    return {"prefix": ["env", "-i", path, "ON_THE_BOX=yes"]}


@pytest.fixture
def target(world):
    """Adds a target to the config, and gives its folder, which is not the editor's."""

    def add(address, name="box", move=True):
        folder = world.root / f"far {name}"
        folder.mkdir()
        settings = {**address, "path": str(folder)}
        lines = [f"targets.{name}.{key} = {json.dumps(value)}" for key, value in settings.items()]
        config = world.home / "config.toml"
        before = config.read_text() if config.exists() else ""
        config.write_text("\n".join([f'target = "{name}"' * move, *lines, before]))
        return folder

    return add


@pytest.fixture
def git():
    def run(folder, *arguments):
        command = [need("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=folder, text=True)

    return run


@pytest.fixture
def sleeper():
    """A command that leaves a child and a daemon, and a function that counts them."""
    seconds = f"300.{int.from_bytes(os.urandom(4))}"

    def count():
        found = 0
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += file.read_bytes() == f"sleep\0{seconds}\0".encode()
        return found

    return f"(setsid sleep {seconds} &); env -i sleep {seconds} & wait", count


@pytest.fixture
def e2b(monkeypatch, tmp_path):
    """The stand-in, for a session in the tests' own process."""
    stand_in = runpy.run_path(str(STAND_INS / "local_e2b.py"))
    monkeypatch.setattr("e2b.AsyncSandbox", stand_in["Sandbox"])
    monkeypatch.setenv("E2B_STAND_IN", str(tmp_path))
    return {"e2b": "base"}
