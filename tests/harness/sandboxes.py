"""Which sandboxes this machine can give, found without the agent's own trial."""

import os
import shutil
import stat
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from dsh_plugins.safety.sandbox import restrict
from harness.editor import Editor
from harness.programs import need

NOBODY = 65534


def need_sandbox(*providers):
    """Skip, which in CI is a failure, unless one of these works here. By default, any will do."""
    providers = providers or ("bubblewrap", "landlock", "seatbelt")
    if not any(map(_works, providers)):
        pytest.skip(f"this machine has no working {' or '.join(providers)}")


@cache
def _works(provider):
    if sys.platform == "darwin" or provider == "seatbelt":
        return (sys.platform, provider) == ("darwin", "seatbelt")
    if provider == "landlock":
        return restrict.version() >= restrict.OLDEST_VERSION
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and subprocess.run(trial, capture_output=True).returncode == 0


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
