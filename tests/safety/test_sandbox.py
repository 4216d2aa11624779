"""Real commands under bubblewrap and Landlock, against files and servers that the tests make."""

import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_plugins.safety.sandbox import restrict
from harness import Editor, call, need, need_sandbox
from harness.git import git
from harness.world import COMMAND

PROVIDERS = ["bubblewrap", "landlock"]


def commit(message):
    return f"git add -A && git -c user.name=A -c user.email=a@example.test commit -qm {message}"


def python(code):
    return f'{sys.executable} -S -c "{code}"'


@pytest.fixture
def reached(world):
    """Which of three servers outside the sandbox a command gets through to."""

    def reached(thread, *how):
        with (
            socket.create_server(("127.0.0.1", 0)) as tcp,
            socket.socket(type=socket.SOCK_DGRAM) as udp,
            socket.socket(socket.AF_UNIX) as unix,
        ):
            udp.bind(("127.0.0.1", 0))
            (path := world.root / "s").unlink(missing_ok=True)
            unix.bind(str(path))
            path.chmod(0o777)
            unix.listen()
            code = "from socket import *; s = socket({0.family}, {0.type}); s.connect({1!r})"
            servers = {tcp: "TCP", udp: "UDP", unix: "Unix sockets"}
            tries = (python(code.format(s, s.getsockname()) + "; s.send(b'x')") for s in servers)
            thread.bash("; ".join(tries), *how)
            return {servers[s] for s in select.select(list(servers), [], [], 0.1)[0]}

    return reached


def test_a_command_writes_in_the_folders_of_its_session(world, sandboxed):
    extra, setting = (world.write(world.root / n / "file", "").parent for n in ("extra", "setting"))
    git(world.workspace, "init", "-q")
    thread = sandboxed(settings=f'writable = ["{setting}"]', additionalDirectories=[str(extra)])
    made = f"touch a {extra}/a {setting}/a $TMPDIR/a && {commit('one')} && echo made"
    assert thread.bash(made) == "made"
    assert not thread.asked


def test_a_command_writes_nowhere_else(world, sandboxed):
    outside = world.write(world.root / "outside/file", "kept")
    (world.workspace / "link").symlink_to(outside.parent)
    result = sandboxed().bash("echo x > link/file; rm ../outside/file; mv link/file .; touch ~/new")
    assert "The sandbox may be the cause" in result
    assert outside.read_text() == "kept"
    assert not (world.user_home / "new").exists()


def test_a_command_reads_no_secret(world, sandboxed):
    world.forks = False  # `/proc` has only the variables that a program was started with
    for secret in (world.user_home / ".ssh/id", world.user_home / ".netrc", world.home / "notes"):
        world.write(secret, "PRIVATE")
    world.write(world.user_home / ".npmrc", "public")
    (world.workspace / ".nvim.lua").symlink_to(world.user_home / ".ssh/id")
    result = sandboxed().bash(
        'cat ~/.ssh/id ~/.netrc .nvim.lua "$DSH_ACP_HOME/notes" ~/.npmrc /proc/$PPID/environ'
    )
    assert "public" in result
    assert "PRIVATE" not in result
    assert "DEEPSEEK_API_KEY" not in result


def test_a_command_reaches_no_server_of_the_machine(sandboxed, reached):
    gaps = {kind for kind, since in restrict.STOPPED_SINCE.items() if restrict.version() < since}
    assert reached(sandboxed()) <= (gaps if sandboxed.provider == "landlock" else set())


def test_the_network_opens_servers_but_no_folder(world, sandboxed, reached):
    thread = sandboxed()
    assert reached(thread, "allow_once", "network") >= {"TCP", "UDP"}
    thread.bash("touch ~/new", "allow_once", "network")
    assert not (world.user_home / "new").exists()


def test_an_unsandboxed_command_reaches_everything(world, begin, reached):
    thread = begin("auto")
    assert len(reached(thread, "allow_once", "unsandboxed")) == 3
    thread.bash("touch ~/new", "allow_once", "unsandboxed")
    assert (world.user_home / "new").exists()


def test_read_only_mode_keeps_a_command_from_writing(world, sandboxed):
    assert "The mode allows no more" in sandboxed("read-only").bash("touch ./b")
    assert not (world.workspace / "b").exists()


def test_the_question_says_whether_the_sandbox_is_partial(sandboxed):
    thread = sandboxed("ask")
    assert thread.asks("touch b")
    assert ("partial" in thread.note) == (sandboxed.provider == "landlock")


def test_a_block_behind_a_pipe_is_named_with_the_argument_that_lifts_it(world, sandboxed):
    sibling = world.write(world.root / "sibling/file", "").parent
    thread = sandboxed()
    result = thread.bash("touch ../sibling/new 2>&1 | tail -1")
    assert f'`writable_paths: ["{sibling}"]`' in result
    thread.bash("touch ../sibling/new ~/new", "allow_once", writable_paths=[str(sibling)])
    assert str(sibling) in thread.note
    assert (sibling / "new").exists()
    assert not (world.user_home / "new").exists()


def test_output_that_only_quotes_an_error_gets_no_hint(world, begin):
    world.write("errors.py", 'raise OSError("Permission denied")\n')
    assert "sandbox" not in begin("auto").bash("touch a; cat errors.py")


def test_add_dir_opens_a_folder_for_tools_and_commands_and_lasts(world, begin):
    other = world.write(world.root / "other place/file", "there").parent
    thread = begin("auto")
    assert "is not a folder" in thread.type("/add-dir nowhere")
    assert str(other) in thread.type("/add-dir '../other place'")
    thread.editor.crash()
    thread.editor = world.launch()
    thread.editor.reopen(thread.id)
    assert "there" in thread.read(other / "file")
    thread.bash(f"touch '{other}/new'")
    assert (other / "new").exists()
    assert str(other) in world.model.requests[0].text


def test_the_model_hears_that_what_it_left_with_an_ampersand_was_ended(begin):
    thread = begin("auto")
    assert "`run_in_background`" in thread.bash("sleep 300 > /dev/null &\necho started")
    assert thread.bash("echo 'a & b' 2>&1 && true") == "a & b"


@pytest.fixture
def name():
    """A name that is free in the machine's `/tmp`."""
    return f"/tmp/test-{os.urandom(6).hex()}"


def test_tools_and_commands_share_one_tmp(sandboxed, name):
    thread = sandboxed()
    thread.do(call("write", file_path=f"{name}.sh", content="echo hello\n"))
    thread.bash(f"sh {name}.sh > {name}.log")
    assert "hello" in thread.read(f"{name}.log")
    assert not thread.editor.questions()
    thread.editor.request("session/close", sessionId=thread.id)
    assert not os.path.lexists(f"{name}.log")


def test_a_file_that_only_the_machines_tmp_has_can_still_be_read(begin, name):
    need_sandbox("bubblewrap")
    Path(name).write_text("the user's")
    try:
        thread = begin("auto")
        assert "`read` can reach that" in thread.bash(f"touch a; cat {name}")
        assert "the user's" in thread.read(name, "allow_once")
    finally:
        os.unlink(name)


def test_a_temp_folder_that_a_cleaner_removed_is_made_again(sandboxed):
    thread = sandboxed()
    shutil.rmtree(thread.bash("echo $TMPDIR"))
    assert thread.bash("touch $(mktemp) && echo made") == "made"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_worktree_can_commit_but_a_forged_one_opens_nothing(world, begin, provider):
    need_sandbox(provider)
    main, forged = world.root / "main", world.root / "forged"
    git(world.root, "init", "-q", main)
    git(main, "commit", "-qm", "first", "--allow-empty")
    git(main, "worktree", "add", "-qb", "side", world.workspace)
    world.write(forged / ".git", (world.workspace / ".git").read_text())
    world.configure(f'[sandbox]\nprovider = "{provider}"')
    thread = begin("auto")
    thread.bash(f"touch a && {commit('second')}; touch {main}/a {main}/.git/hooks/new")
    assert "second" in git(main, "log", "side")
    assert not (main / "a").exists()
    assert not (main / ".git/hooks/new").exists()
    begin("auto", thread.editor, cwd=str(forged)).bash(f"touch {main}/.git/forged")
    assert not (main / ".git/forged").exists()


def without_bubblewrap(world, error):
    """The words that start a program where `bwrap` fails with this error."""
    need_sandbox("bubblewrap")
    need_sandbox("landlock")
    broken = world.write(world.root / "bwrap", f"#!/bin/sh\necho 'bwrap: {error}' >&2; exit 1")
    broken.chmod(0o755)
    return [need("bwrap"), "--dev-bind", "/", "/", "--bind", broken, need("bwrap")]


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        ("setting up uid map: Permission denied", "bwrap-userns-restrict"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"),
        ("No permissions to create new namespace", "seccomp=unconfined"),
    ],
)
def test_landlock_takes_over_and_the_cause_is_named(world, begin, error, cure):
    prefix = without_bubblewrap(world, error)
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    thread = begin(editor=editor)
    thread.bash("touch ../outside", "allow_once")
    assert "Landlock" in thread.note
    assert cure in thread.note
    assert not (world.root / "outside").exists()


def test_the_network_setting_opens_it_for_every_command(sandboxed, reached):
    assert "TCP" in reached(sandboxed(settings="network = true"))


def test_a_socket_that_goes_while_the_sandbox_is_set_up_costs_no_command(world, begin):
    need_sandbox("bubblewrap")
    gone, once = world.root / "gone.sock", world.root / "once"
    script = (
        f'case "$*" in *gone.sock*touch*) [ -e {once} ] || {{ rm {gone}; touch {once}; }};; esac'
    )
    real = shutil.copy(need("bwrap"), world.root / "real")
    late = world.write(world.root / "bwrap", f'#!/bin/sh\n{script}\nexec {real} "$@"\n')
    late.chmod(0o755)
    prefix = [real, "--dev-bind", "/", "/", "--bind", late, need("bwrap")]
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(gone))
        assert begin("auto", editor).bash("touch a; echo ran") == "ran"
    assert once.exists()


def test_with_no_sandbox_every_command_asks_and_says_so(world, begin):
    world.configure('[sandbox]\nprovider = "none"\n[permissions]\nallow.commands = ["ls"]')
    thread = begin("auto")
    assert thread.asks("ls")
    assert "no sandbox" in thread.note
    assert thread.always is None


@pytest.mark.parametrize("provider", PROVIDERS)
def test_doctor_proves_the_sandbox(world, provider):
    need_sandbox(provider)
    world.configure(f'[sandbox]\nprovider = "{provider}"')
    lines = world.run("doctor").stdout.splitlines()
    for claim in (
        *("a write outside the workspace is stopped", "a secret file is hidden"),
        *("this machine's servers are out of reach", "`mktemp` works in it"),
        *("`git commit` works in it", "your home folder is closed"),
        *("a cache in the private home works in it", "reaching the proxy works in it"),
    ):
        assert f"ok   sandbox: {claim}" in lines
    assert not [line for line in lines if "fails in it" in line]


def test_doctor_names_a_writable_folder_that_does_not_exist(world):
    need_sandbox("bubblewrap")
    world.configure('[sandbox]\nwritable = [".", "~/.gradel"]')
    report = world.run("doctor").stdout
    assert "commands cannot write in `~/.gradel`, which does not exist" in report
    assert report.count("commands cannot write") == 1


def test_doctor_fails_a_sandbox_that_holds_nothing_back(world):
    need_sandbox("bubblewrap")
    open_door = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n'
    fake = world.write(world.root / "bwrap", open_door)
    fake.chmod(0o755)
    prefix = [need("bwrap"), "--dev-bind", "/", "/", "--bind", fake, need("bwrap")]
    done = subprocess.run(
        [*prefix, *COMMAND, "doctor"], env=world.env, cwd=world.workspace, capture_output=True
    )
    assert b"FAIL sandbox: not true: a secret file is hidden" in done.stdout
    assert b"FAIL sandbox: not true: a write outside" in done.stdout


@pytest.mark.timeout(600)
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.interop
def test_ordinary_builds_just_work(world, begin, provider):
    need_sandbox(provider)
    for program in ("npm", "cargo", "go"):
        need(program)
    world.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    world.write("test_a.py", "def test(tmp_path):\n    (tmp_path / 'a').touch()\n")
    world.write("dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    world.write("package.json", '{"scripts": {"test": "node -p 6*7"}}')
    world.write("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"')
    world.write("src/main.rs", 'fn main() { println!("rust ran") }')
    world.write("go.mod", "module a\n")
    world.write("main.go", 'package main\nfunc main() { println("go ran") }')
    world.configure(f'[sandbox]\nprovider = "{provider}"')
    thread = begin("auto")
    assert "1 passed" in thread.bash("pytest -q")
    assert "42" in thread.bash(
        "npm pack ./dep && npm install --offline ./dep-1.0.0.tgz && npm test"
    )
    assert "rust ran" in thread.bash("cargo run --offline")
    assert "go ran" in thread.bash("go build -o built main.go && ./built")
    assert not list(world.user_home.iterdir())


def test_the_model_is_told_when_no_sandbox_works(world):
    other_system = "bubblewrap" if sys.platform == "darwin" else "seatbelt"
    world.configure(f'[sandbox]\nprovider = "{other_system}"')
    world.turn(*world.open(), call("bash", command="true"))
    assert "No sandbox works here" in str(world.model.requests[-1].body)


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_a_redirection_to_the_outside_works_once_it_is_allowed(world, sandboxed, mode):
    target = world.write(world.root / "outside/old.txt", "").with_name("new.txt")
    rule = f'[permissions]\nallow.writes = ["{target.parent}/**"]'
    thread = sandboxed(mode, rule if mode == "auto" else "")
    thread.bash(f"echo hi > {target}", "allow_once")
    assert target.read_text() == "hi\n"
    assert len(thread.asked) == (mode == "ask")
