"""A real model behind a real llama.cpp. It is too weak to use tools well, so this checks the wire.

Needs `llama-server` on the PATH and a model in LIVE_GGUF: see CONTRIBUTING.md.
"""

import os
import socket
import subprocess

import httpx2
import pytest

from harness import need, wait_for

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

WINDOW = 1024


@pytest.fixture(scope="module")
def llama():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = (
        f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -t 1 -n 40 --temp 0 -a smol --jinja"
    )
    command = [need("llama-server"), "-m", os.environ["LIVE_GGUF"], *options.split()]

    def ready():
        try:
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen(command) as server:
        try:
            assert wait_for(ready, 60)
            yield f"{url}/v1"
        finally:
            server.kill()


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
def test_streaming_cancelling_and_overflowing(world, llama, api):
    world.configure(f"""
model = "llamacpp/smol"
preset = "bare"
[presets.bare]
extends = "base"
[providers.llamacpp]
api = "{api}"
base_url = "{llama}"
""")
    editor, session = world.open()
    assert editor.prompt(session, "What is the capital of France?") in ("end_turn", "max_tokens")
    assert "Paris" in editor.text()
    assert world.log(session, "request/usage")[0]["output"] > 0

    seen = len(editor.text())
    turn = editor.start_prompt(session, "Write a long story about a lighthouse.")
    assert wait_for(lambda: len(editor.text()) > seen, 60)
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"

    pasted = "Here is some text to read. " * 250 + "Say hello."
    assert editor.prompt(session, pasted, timeout=300) in ("end_turn", "max_tokens")
    assert "context size" in world.log(session, "request/failed")[0]["error"]
    assert world.log(session, "prefix/reset")[0]["reason"] == "compaction"
