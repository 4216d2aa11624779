"""Our Neovim files in real headless Neovim with real CodeCompanion, and a scripted model."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import call, need, say

pytestmark = pytest.mark.editor


@pytest.mark.parametrize("save", [False, True])
def test_a_prompt_an_approved_diff_and_a_reload(world, save):
    file, notes = world.write("a.txt", "one\ntwo\n"), world.write("notes.txt", "saved\n")
    snippet = world.run("setup", "neovim").stdout
    init = world.write(world.root / "init.lua", snippet.replace("false", json.dumps(save)))
    world.model.script(
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="one", new_string="ONE"),
        say("It is shouted."),
    )
    script = Path(__file__).with_name("codecompanion.lua")
    done = subprocess.run(
        [need("nvim"), "--headless", "--clean", "-l", script, init, file],
        env=world.env | {"NVIM_PLUGINS": os.environ["NVIM_PLUGINS"]},
        cwd=world.workspace,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert "-one" in seen["question"] and "+ONE" in seen["question"]
    assert (file.read_text(), seen["buffer"]) == ("ONE\ntwo\n", "ONE\ntwo")
    assert "It is shouted." in seen["chat"]
    assert "Shout the first line" in seen["reloaded"] and "It is shouted." in seen["reloaded"]
    assert seen["notes"] == "not saved"
    assert notes.read_text() == ("not saved\n" if save else "saved\n")
    assert ("dsh cannot see unsaved changes in notes.txt" in seen["notices"]) != save
