"""`dsh-acp demo --live` finds a model, and offers to pull one into an empty Ollama."""

import json
import os
import pty
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dsh_acp.cli.local_models import suggestion
from harness import call
from harness.world import COMMAND

SUGGESTED = suggestion()[0]
FIX = call(
    "bash",
    command="printf 'from statistics import median\\n' > scores.py",
)
HALF = {
    "status": "pulling 1a2b",
    "digest": "sha256:1a2b",
    "total": 4 * 10**9,
    "completed": 2 * 10**9,
}


class EmptyOllama(BaseHTTPRequestHandler):
    """Has only an embedding model, and answers a pull with the server's `progress`."""

    def do_GET(self):
        name = "nomic-embed-text:latest"
        self.answer([{"data": [{"id": name}], "models": [{"name": name, "model": name}]}])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path != "/api/pull":
            return self.answer([{"error": "not found"}], 404)
        self.server.pulled.append(body["model"])
        return self.answer(self.server.progress)

    def answer(self, lines, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def nothing_is_set_up(world):
    """There is no key, and each local server's address is a port of ours that refuses."""
    del world.env["DEEPSEEK_API_KEY"]
    world.env["TMPDIR"] = str(world.workspace)
    closed = world.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    for name in ("OLLAMA", "LMSTUDIO", "LLAMACPP", "VLLM"):
        world.env[f"{name}_BASE_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"


@pytest.fixture
def ollama(world):
    server = world.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), EmptyOllama))
    server.pulled = []
    server.progress = [{"status": "pulling manifest"}, HALF, {"status": "success"}]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    world.callback(server.shutdown)
    world.env["OLLAMA_BASE_URL"] = f"http://127.0.0.1:{server.server_address[1]}/v1"
    return server


def on_a_terminal(world, *arguments, typed):
    """All that the command shows."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen([*COMMAND, *arguments], env=world.env, cwd=world.workspace, **streams):
        os.close(theirs)
        os.write(ours, typed.encode())
        with suppress(OSError):  # which is how Linux ends a terminal's output
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return shown.decode()


def test_with_no_model_three_lines_say_how_to_get_one(world):
    result = world.run("demo", "--live")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 3)
    assert "ollama.com" in result.stderr and "API_KEY" in result.stderr
    assert not list(world.workspace.iterdir())


@pytest.mark.parametrize("server", ["lmstudio", "llamacpp", "vllm"])
def test_a_running_server_is_found_and_its_model_does_the_task(world, server):
    world.env[f"{server.upper()}_BASE_URL"] = world.model.url
    world.model.models = [{"id": "text-embedding-nomic"}, {"id": "coder"}]
    world.model.script(FIX)
    result = world.run("demo", "--live")
    assert f"The model is {server}/coder." in result.stdout
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_key_comes_before_a_local_server(world, ollama):
    world.env["DEEPSEEK_API_KEY"] = "sk-made-up"
    assert "The model is deepseek/" in world.run("demo", "--live").stdout


def test_without_a_terminal_nothing_is_pulled(world, ollama):
    result = world.run("demo", "--live", input="y\n")
    assert f"ollama pull {SUGGESTED}" in result.stderr
    assert (result.returncode, ollama.pulled) == (1, [])


def test_a_no_pulls_nothing(world, ollama):
    assert "Nothing was downloaded" in on_a_terminal(world, "demo", "--live", typed="n\n")
    assert ollama.pulled == []


def test_a_yes_pulls_with_a_progress_bar_and_uses_the_model(world, ollama):
    shown = on_a_terminal(world, "demo", "--live", typed="y\n")
    assert "█░" in shown and "50%  2,000 of 4,000 MB" in shown
    assert ollama.pulled == [SUGGESTED] and f"The model is ollama/{SUGGESTED}." in shown


@pytest.mark.parametrize(
    ("end", "told"), [([{"error": "no space left"}], "no space left"), ([], "ended early")]
)
def test_a_pull_that_fails_says_why(world, ollama, end, told):
    ollama.progress = [HALF, *end]
    shown = on_a_terminal(world, "demo", "--live", typed="y\n")
    assert told in shown and "The model is" not in shown


def test_login_offers_the_pull_too(world, ollama):
    shown = on_a_terminal(world, "login", "ollama", typed="\ny\n")
    assert f"New threads use ollama/{SUGGESTED}." in shown
