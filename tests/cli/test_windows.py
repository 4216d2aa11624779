"""Windows, played by hiding the modules that it lacks. No real Windows has run this."""

import json
import subprocess
import sys

AS_ON_WINDOWS = """
import sys
import anyio, logging  # these have ways of their own on the real thing
sys.modules.update(dict.fromkeys(["fcntl", "termios", "pwd", "grp", "resource"]))
from dsh_acp.cli import main
sys.platform = "win32"
main()
"""


def run(*arguments, input=""):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    return subprocess.run(command, input=input, capture_output=True, text=True)


def test_an_editor_is_answered_and_told_to_use_wsl():
    requests = [
        {"id": 1, "method": "initialize"},
        {"method": "note"},
        {"id": 2, "method": "session/new"},
    ]
    done = run(input="\r\n".join(map(json.dumps, requests)))
    opened, refused = map(json.loads, done.stdout.splitlines())
    assert opened["result"]["protocolVersion"] == 1
    assert "WSL" in refused["error"]["message"]


def test_a_subcommand_says_to_use_wsl():
    done = run("doctor")
    assert done.returncode == 1
    assert done.stderr.startswith("dsh-acp does not run on Windows")
