"""The kernel's Landlock, which needs no program and no privilege.

It can only allow a whole folder. So nothing inside a writable one can be protected, and a secret
is hidden by allowing each of its neighbours.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox import restrict
from dsh_plugins.safety.sandbox.plan import Plan

_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "shm")


def confinement() -> Confinement:
    gaps = ["changes to protected files in the workspace", "changes to file permissions"]
    gaps += [what for what, since in restrict.STOPPED_SINCE.items() if restrict.version() < since]
    return Confinement(
        "partial",
        f"Runs in a partial sandbox, Landlock, which does not stop: {', '.join(gaps)}. "
        "Install bubblewrap for a full one.",
    )


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    allowed = [path for path, access in plan.rules.items() if access != "none"]
    secrets = {path for path, access in plan.rules.items() if access == "none"}
    writable = [str(path) for path, access in plan.rules.items() if access == "write"]
    rules = {
        "read": [*map(str, allowed), *_all_but(secrets)],
        "write": [*writable, *(f"/dev/{name}" for name in _DEVICES)],
        "network": plan.network,
    }
    return (sys.executable, "-I", "-S", restrict.__file__, json.dumps(rules), *launch.argv)


def _all_but(secrets: set[Path]) -> Iterator[str]:
    around = {Path("/"), *(parent for secret in secrets for parent in secret.parents)}
    for folder in around:
        if not any(map(folder.is_relative_to, secrets)):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    path = Path(entry.path)
                    if path not in around and path not in secrets and not entry.is_symlink():
                        yield entry.path
