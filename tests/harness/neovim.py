"""Real headless Neovim with one of its ACP plugins, connected by `dsh-acp setup`."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness.programs import need


def set_up(world, plugin, save=False):
    """The printed snippet, with the line for this plugin kept."""
    snippet = world.run("setup", "neovim").stdout.replace("false", json.dumps(save))
    snippet = re.sub(r"(?m)^require", "-- require", snippet)
    world.write(world.root / "init.lua", re.sub(rf'-- (?=require\("{plugin}")', "", snippet))
    world.write("a.txt", "one\ntwo\n")
    world.write("notes.txt", "saved\n")


def visit(world, plugin, name):
    script, init = Path(__file__).parents[1] / "editors/neovim.lua", world.root / "init.lua"
    done = subprocess.run(
        [need("nvim"), "--headless", "--clean", "-l", script, plugin, init, name],
        env=world.env | {"NVIM_PLUGINS": os.environ["NVIM_PLUGINS"]},
        cwd=world.workspace,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    seen = json.loads(done.stdout)
    assert not seen["error"]
    return seen
