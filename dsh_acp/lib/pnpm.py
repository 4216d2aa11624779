"""Where pnpm keeps its store.

A project records that path, and pnpm refuses to work on it with any other. So commands must use
the path that the user's own terminal does, and not one in the private home.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib import home

_PROJECT_FILES = ("pnpm-lock.yaml", "pnpm-workspace.yaml", "node_modules/.modules.yaml")
_SETTING = re.compile(r"""^\s*"?store-?dir"?\s*[:=]\s*["']?(.+?)["']?,?\s*$""", re.I | re.M)


def is_used(workspace: Path, line: str) -> bool:
    return "pnpm" in line or any(os.path.exists(f"{workspace}/{name}") for name in _PROJECT_FILES)


def store(workspace: Path) -> Path | None:
    """The user's store, without the version. None if the project keeps one of its own."""
    if _named_in(workspace / ".npmrc") or _named_in(workspace / "pnpm-workspace.yaml"):
        return None
    configs = (path for path in home.config_files(workspace) if "npm" in str(path)[-20:])
    variables = (os.environ.get(f"{prefix}_config_store_dir") for prefix in ("pnpm", "npm"))
    for named in (*variables, *map(_named_in, configs)):
        if named:
            path = Path(os.path.expanduser(named))
            return path if path.is_absolute() else None
    is_moved = "PNPM_HOME" in os.environ or "XDG_DATA_HOME" in os.environ
    is_mac = sys.platform == "darwin" and not is_moved
    usual = home.users("Library/pnpm/store" if is_mac else ".local/share/pnpm/store")
    if os.stat(workspace).st_dev == os.stat(next(filter(os.path.exists, usual.parents))).st_dev:
        return usual
    # It needs hard links, so on another disk it keeps a store near that disk's top.
    beside = (folder / ".pnpm-store" for folder in reversed(workspace.parents))
    return next(filter(os.path.isdir, beside), None)


def _named_in(config: Path) -> str:
    with suppress(OSError):
        if config.is_file():
            found = _SETTING.search(config.read_text(errors="replace"))
            return found[1] if found else ""
    return ""
