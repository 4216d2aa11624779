"""A turn with acpx, an independent client from npm."""

import shlex
import subprocess
from pathlib import Path

import pytest

from harness import call, need, say
from harness.world import COMMAND

pytestmark = pytest.mark.interop

ACPX = Path(__file__).parent / "node_modules/.bin/acpx"


def test_acpx_completes_a_turn(world):
    path = world.write("notes.txt", "old\n")
    world.model.script(
        call("read", file_path="notes.txt"),
        call("edit", file_path="notes.txt", old_string="old", new_string="new"),
        call("bash", command="cat notes.txt && touch ran"),
        say("All changed."),
    )
    options = ["--cwd", world.workspace, "--approve-all", "--agent", shlex.join(COMMAND)]
    command = [need(ACPX), *options, "exec", "Change it"]
    result = subprocess.run(command, env=world.env, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stderr
    assert "All changed." in result.stdout
    assert path.read_text() == "new\n"
    assert world.model.requests[-1].results[-1] == "new"
