"""Linux namespaces, set up by `bwrap`."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox.plan import Plan, existing

# Services listen here, some on sockets that `/proc/net/unix` does not list.
_EMPTIED = (Path("/run"), Path("/mnt/wslg"))
_STILL_NEEDED = (Path("/etc/resolv.conf"), Path("/run/current-system"), Path("/run/opengl-driver"))
_TMP = Path("/tmp")
# Looked up once, before any command could put a program of that name on the PATH.
_PROGRAM = shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap") or "bwrap"


def confinement() -> Confinement:
    return Confinement("full", "Runs in a bubblewrap sandbox.")


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    words: list[str | Path] = [_PROGRAM, "--die-with-parent", "--unshare-all", "--cap-drop", "ALL"]
    words += ["--share-net"] * plan.network
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", plan.temp, _TMP]
    emptied = existing(_EMPTIED)
    for folder in emptied:
        words += ["--tmpfs", folder]
    shown = list(_shown_again(launch, plan))
    for path in shown:
        words += ["--ro-bind", os.path.realpath(path), path]
    gone = [_TMP, *emptied]
    for path, access in plan.outermost_first():
        if access != "none":
            words += ["--bind" if access == "write" else "--ro-bind", path, path]
        elif path.is_dir():
            words += ["--tmpfs", path]
            emptied.append(path)
        else:
            words += ["--ro-bind", os.devnull, path]
    for socket in _host_sockets():
        covered = any(map(socket.is_relative_to, gone))
        bound = any(map(socket.is_relative_to, (*shown, *plan.rules)))
        if (bound or not covered) and plan.access(socket) != "none":
            words += ["--ro-bind", os.devnull, socket]
    for folder in emptied:
        words += ["--remount-ro", folder]
    return (*map(str, words), "--chdir", os.path.realpath(launch.cwd), "--", *launch.argv)


def _shown_again(launch: Launch, plan: Plan) -> Iterator[Path]:
    """What the emptied folders and the private `/tmp` would hide, though programs need it."""
    for path in _STILL_NEEDED:
        for spelling in {path, *existing([path])}:
            if any(map(spelling.is_relative_to, _EMPTIED)) and spelling.exists():
                yield spelling
    used = existing([launch.cwd, Path.home(), Path(sys.prefix), Path(launch.argv[0])])
    inside = (p for p in (*used, *plan.rules) if p.parent.is_relative_to(_TMP))
    yield from {Path(*path.parts[:3]) for path in inside} - plan.rules.keys()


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
    """In the sandbox root has no privilege, so another user's folder may be closed to it."""
    info = folder.stat()
    in_group = info.st_gid in (os.getgid(), *os.getgroups())
    return info.st_uid == 0 or bool(info.st_mode & (stat.S_IXGRP if in_group else stat.S_IXOTH))
