"""Version 2, with the official TypeScript SDK as the client."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import call, need, say
from harness.world import COMMAND

pytestmark = pytest.mark.interop


def test_an_approval_a_cancel_and_a_resume(world):
    slow = say(*["word "] * 1000, pause=0.02)
    world.model.script(call("write", file_path="a", content="new"), say("Done."), slow, say("Yes."))
    command = [need("node"), Path(__file__).with_name("sdk_v2.mjs"), *COMMAND]
    options = {"env": world.env, "cwd": world.workspace, "timeout": 100}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "asked": ["Create a"],
        "stops": ["end_turn", "cancelled", "end_turn"],
        "replayed": ["Write it", "Ramble", "Go on"],
    }
    assert (world.workspace / "a").read_text() == "new"
