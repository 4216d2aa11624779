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

from dsh_acp.lib import home
from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox import restrict
from dsh_plugins.safety.sandbox.plan import Plan

_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "shm")
_FOR_READ_ONLY_LINES = ("/dev/urandom", "/dev/random", "/proc/cpuinfo", "/proc/meminfo")


def confinement() -> Confinement:
    gaps = ["changes to protected files in the workspace", "changes to file permissions"]
    gaps += ["connections to other machines on its proxy's port and those that you open"]
    gaps += [what for what, since in restrict.STOPPED_SINCE.items() if restrict.version() < since]
    return Confinement(
        "partial", f"Runs in a partial sandbox, Landlock, which does not stop: {', '.join(gaps)}."
    )


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    secrets = {path for path, access in plan.rules.items() if access == "none"}
    roots = [path for path, access in plan.rules.items() if access != "none"]
    roots += map(Path, _FOR_READ_ONLY_LINES) if plan.is_closed else [Path("/")]
    devices = _DEVICES[:3] if plan.only_reads else _DEVICES
    writable: list[str] = []
    for path in (path for path, access in plan.rules.items() if access == "write"):
        # The home's settings must stay closed, even though no file can then be made beside them.
        writable += _all_but(path, secrets) if home.holds_a_home(path) else [str(path)]
    rules = {
        "listed": list(map(str, roots)) if plan.is_closed else ["/"],
        "read": [name for root in roots for name in _all_but(root, secrets)],
        "write": [*writable, *(f"/dev/{name}" for name in devices)],
        "network": plan.network,
        "ports": [plan.gateway_port, *plan.ports] if plan.gateway_port else [],
        "only_reads": plan.only_reads,
    }
    return (sys.executable, "-I", "-S", restrict.__file__, json.dumps(rules), *launch.argv)


def _all_but(root: Path, secrets: set[Path]) -> Iterator[str]:
    around = {folder for secret in secrets if root in secret.parents for folder in secret.parents}
    if not around:
        yield str(root)
    for folder in around - set(root.parents):
        if not any(folder.is_relative_to(s) for s in secrets if root in s.parents):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    path = Path(entry.path)
                    if path not in around and path not in secrets and not entry.is_symlink():
                        yield entry.path
