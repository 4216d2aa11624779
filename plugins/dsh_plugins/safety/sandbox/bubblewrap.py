"""Linux namespaces, set up by `bwrap`."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib import home
from dsh_acp.lib.programs import SYSTEM_PATH, find_program
from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.temp import TMP

# Services listen here, some on sockets that `/proc/net/unix` does not list.
_EMPTIED = (Path("/run"), Path("/mnt/wslg"))
_STILL_NEEDED = (Path("/etc/resolv.conf"), Path("/run/current-system"), Path("/run/opengl-driver"))


def isolate_network() -> tuple[str, ...]:
    return (_program("bwrap"), "--unshare-user", "--unshare-net", "--dev-bind", "/", "/")


def confinement() -> Confinement:
    return Confinement("full", "Runs in a bubblewrap sandbox.", has_mounts=True)


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    words: list[str | Path] = []
    if plan.network_holder:
        words += [_program("nsenter"), f"--target={plan.network_holder}", "--user", "--net"]
        words += ["--preserve-credentials"]
    words += [_program("bwrap"), "--die-with-parent", "--unshare-all", "--cap-drop", "ALL"]
    if plan.network or plan.network_holder:
        words += ["--share-net"]
    if not plan.is_closed:
        words += ["--ro-bind", "/", "/"]
    words += ["--dev", "/dev", "--proc", "/proc", "--bind", plan.temp, TMP]

    lent = lent_from_tmp(launch, plan) - plan.rules.keys()
    if plan.is_closed:
        emptied, shown = sorted(lent), []
    else:
        emptied, shown = plan.real.existing(_EMPTIED), [*_still_needed(plan), *lent]
    gone, closed = [TMP, *emptied], home.closed_folders()
    for folder in emptied:
        words += ["--tmpfs", folder]
    for path in shown:
        words += ["--ro-bind", os.path.realpath(path), path]
    for path, access in plan.outermost_first():
        if access != "none":
            words += ["--bind" if access == "write" else "--ro-bind", path, path]
        elif path.is_dir():
            # In a folder that merely looked empty, git would take the files for deleted.
            others = (other for other in (*plan.rules, *plan.stand_ins) if other != path)
            holds_a_rule = any(home.is_inside(other, path) for other in others)
            # Some tools list each folder above the project.
            mode = "0555" if path in closed else "0111" if holds_a_rule else "0000"
            words += ["--perms", mode, "--tmpfs", path]
            emptied.append(path)
        else:
            words += ["--ro-bind", os.devnull, path]
    for path, private in plan.stand_ins.items():
        words += ["--bind", private, path]
    for name, real in plan.links.items():
        if name.parent != TMP:
            words += ["--symlink", real, name]
    for socket in _host_sockets():
        covered = home.is_inside_any(socket, gone)
        bound = home.is_inside_any(socket, (*shown, *plan.rules))
        if (bound or not covered) and plan.access(socket) != "none":
            words += ["--ro-bind", os.devnull, socket]
    for folder in (*emptied, Path("/")):
        words += ["--remount-ro", folder]
    return (*map(str, words), "--chdir", os.path.realpath(launch.cwd), "--", *launch.argv)


def lost_a_socket(output: str) -> bool:
    """Whether the command never started, because a socket that was to be covered had just gone."""
    failure = re.fullmatch(
        r"bwrap: Can't [^/]*(?:/oldroot/dev/null on )?(/.+): [^:\n]+\n(\(Exit status 1.\))?", output
    )
    return failure is not None and not os.path.lexists(failure[1].removeprefix("/newroot"))


def lent_from_tmp(launch: Launch, plan: Plan) -> set[Path]:
    """What the private `/tmp` would hide, though programs need it."""
    used = (str(launch.cwd), os.path.expanduser("~"), sys.prefix, launch.argv[0])
    others = plan.links if plan.is_closed else plan.real.existing(map(Path, used))
    names = map(str, (*plan.rules, *others))
    tops = {name.split("/")[2] for name in names if name.startswith(f"{TMP}/")}
    return {TMP / top for top in tops} - plan.links.keys()


def _program(name: str) -> str:
    # The system's copy comes first, since AppArmor's permission is for that path.
    if program := find_program(name, first=SYSTEM_PATH):
        return program
    raise FileNotFoundError(errno.ENOENT, "Not installed", name)


def _still_needed(plan: Plan) -> Iterator[Path]:
    for path in filter(os.path.exists, _STILL_NEEDED):
        for name in {path, plan.real.of(path)}:
            if home.is_inside_any(name, _EMPTIED):
                yield name


def _host_sockets() -> set[Path]:
    """A read-only mount does not stop a connection, so each socket has to be covered."""
    sockets = set()
    with suppress(OSError):
        for line in Path("/proc/net/unix").read_bytes().splitlines():
            name = os.fsdecode(line.split(maxsplit=7)[-1])
            with suppress(OSError):
                if name.startswith("/") and stat.S_ISSOCK(os.stat(name).st_mode):
                    path = Path(os.path.realpath(name))
                    if os.getuid() or all(map(_root_can_enter, path.parents)):
                        sockets.add(path)
    return {path for path in sockets if not path.is_relative_to("/dev")}


def _root_can_enter(folder: Path) -> bool:
    """Whether root can enter a folder inside the sandbox, where it has no privilege."""
    info = folder.stat()
    in_group = info.st_gid in (os.getgid(), *os.getgroups())
    return info.st_uid == 0 or bool(info.st_mode & (stat.S_IXGRP if in_group else stat.S_IXOTH))
