"""Real commands under bubblewrap and Landlock, against files and servers that the tests make."""

import os
import select
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_plugins.safety.sandbox import restrict
from harness import Editor, need, need_sandbox

PROVIDERS = ["bubblewrap", "landlock"]
NOBODY = 65534


def git(cwd, *words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.test", "-c", "safe.directory=*"]
    return subprocess.check_output(["git", *identity, *words], cwd=cwd, text=True)


def commit(message):
    return f"git add -A && git -c user.name=A -c user.email=a@example.test commit -qm {message}"


def as_ordinary_user(world):
    """Under root, start the agent as `nobody`, in mounts of its own that let it reach its files."""
    if os.getuid():
        return world.launch()
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", world.root], check=True)
    needed = [Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2], world.root]
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & stat.S_IXOTH}
    prefix = [need("bwrap"), "--dev-bind", "/", "/"]
    prefix += [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for path in needed:
        prefix += ["--perms", "0755", "--dir", path.parent, "--bind", path, path]
    prefix += [need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    return editor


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


@pytest.mark.parametrize(
    "user", ["as started", pytest.param("ordinary", marks=pytest.mark.interop)]
)
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_command_stays_inside(world, begin, reached, provider, user):
    need_sandbox(provider)
    outside = world.write(world.root / "outside/file", "kept")
    extra, setting = (world.write(world.root / n / "file", "").parent for n in ("extra", "setting"))
    world.write(world.user_home / ".ssh/id", "PRIVATE")
    world.write(world.user_home / ".netrc", "PRIVATE")
    world.write(world.user_home / ".profile", "public")
    world.write(world.home / "notes", "PRIVATE")
    world.write(".claude/settings.json", "{}")
    (world.workspace / "link").symlink_to(outside.parent)
    (world.workspace / ".nvim.lua").symlink_to(world.user_home / ".ssh/id")
    git(world.workspace, "init", "-q")
    world.configure(f'[sandbox]\nprovider = "{provider}"\nwritable = ["{setting}"]')
    editor = as_ordinary_user(world) if user == "ordinary" else world.launch()
    thread = begin("auto", editor, additionalDirectories=[str(extra)])
    assert user != "ordinary" or thread.bash("id -u") != "0"

    made = f'touch a {extra}/a {setting}/a $TMPDIR/a "$GOCACHE" && {commit("one")} && echo made'
    assert thread.bash(made) == "made"
    assert thread.bash("yes | head -1") == "y"
    result = thread.bash("echo x > link/file; rm ../outside/file; mv link/file .; touch ~/new")
    assert "The sandbox may be the cause" in result
    assert outside.read_text() == "kept"
    assert not (world.user_home / "new").exists()
    result = thread.bash('cat ~/.ssh/id ~/.netrc .nvim.lua "$DSH_ACP_HOME/notes" ~/.profile')
    assert "public" in result
    assert "PRIVATE" not in result
    assert thread.bash("grep -s DEEPSEEK_API_KEY /proc/$PPID/environ || echo unseen") == "unseen"
    gaps = {kind for kind, since in restrict.STOPPED_SINCE.items() if restrict.version() < since}
    assert reached(thread) <= (gaps if provider == "landlock" else set())
    assert not editor.questions()
    assert "Protected" not in editor.text()

    assert reached(thread, "allow_once", "network") >= {"TCP", "UDP"}
    assert len(reached(thread, "allow_once", "unsandboxed")) == 3
    thread.bash("touch ~/new", "allow_once", "network")
    assert not (world.user_home / "new").exists()
    thread.bash("touch ~/new", "allow_once", "unsandboxed")
    assert (world.user_home / "new").exists()

    thread.bash("echo x > .git/hooks/pre-commit; echo x > .claude/settings.json; : > .mcp.json")
    [told] = [line for line in editor.text().splitlines() if "Protected files changed" in line]
    assert "`.mcp.json`" in told
    for name in (".git/hooks/pre-commit", ".claude/settings.json"):
        assert (f"`{name}`" in told) == (provider == "landlock")
    if provider == "bubblewrap":
        thread.bash("mv .git moved; mv .claude moved; git config a.b c")
        thread.bash("umount .git/hooks; touch .git/hooks/x")
        assert not (world.workspace / "moved").exists()
        assert not list(world.workspace.glob(".git/hooks/*[xt]"))
        assert "[a]" not in (world.workspace / ".git/config").read_text()
        assert (world.workspace / ".claude/settings.json").read_text() == "{}"
        serve = "from socket import *; s = create_server(('127.0.0.1', 0))"
        assert thread.bash(python(f"{serve}; create_connection(s.getsockname()); print(1)")) == "1"
    thread.mode("ask")
    thread.bash("touch b")
    assert ("partial" in thread.note) == (provider == "landlock")
    thread.mode("read-only")
    thread.bash("touch b")
    assert not (world.workspace / "b").exists()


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
    assert (
        (main / ".git/hooks/new").exists()
        == ("hooks/new" in thread.editor.text())
        == (provider == "landlock")
    )
    begin("auto", thread.editor, cwd=str(forged)).bash(f"touch {main}/.git/forged")
    assert not (main / ".git/forged").exists()


def test_landlock_takes_over_when_bubblewrap_is_blocked(world, begin, reached):
    need_sandbox("bubblewrap")
    need_sandbox("landlock")
    world.configure("[sandbox]\nnetwork = true")
    broken = world.write(world.root / "bwrap", "#!/bin/sh\necho no user namespaces >&2; exit 1")
    broken.chmod(0o755)
    prefix = [need("bwrap"), "--dev-bind", "/", "/", "--bind", broken, need("bwrap")]
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    thread = begin(editor=editor)
    assert "TCP" in reached(thread, "allow_once")
    thread.bash("touch ../outside", "allow_once")
    assert "Landlock" in thread.note
    assert not (world.root / "outside").exists()


def test_with_no_sandbox_every_command_asks_and_says_so(world, begin):
    world.configure('[sandbox]\nprovider = "none"\n[permissions]\nallow.commands = ["ls"]')
    thread = begin()
    for mode in ("read-only", "ask", "auto"):
        thread.mode(mode)
        assert thread.asks("ls")
        assert "no sandbox" in thread.note
        assert thread.always is None


@pytest.mark.interop
@pytest.mark.timeout(600)
@pytest.mark.parametrize("provider", PROVIDERS)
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
