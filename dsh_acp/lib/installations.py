"""Finds what the programs on the PATH need in order to run, also behind links."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib.programs import is_writable, search_path

IsTooWide = Callable[[Path], bool]

_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin", "/opt/homebrew/", "/nix/", "/mnt/c/")
_OWN_MARKS = ("go.env", "pyvenv.cfg")
# What lies beside a program that was unpacked into a folder of its own, with no `bin`.
_MARKS_BESIDE = (
    *(*_OWN_MARKS, "lib", "libexec", "package.json", "node_modules", "_internal", "host/fxr"),
    *("*.so", "*.so.*", "*.dylib", "*.jar"),
)

_known: dict[str, tuple[int, list[Path]]] = {}


def installations_on_the_path(is_too_wide: IsTooWide) -> Iterator[Path]:
    for folder in filter(os.path.isabs, search_path()):
        with suppress(OSError):
            changed = os.stat(folder).st_mtime_ns
            if _known.get(folder, (None,))[0] != changed:
                _known[folder] = changed, _needed_by(Path(folder), is_too_wide)
            yield from _known[folder][1]


def installation_of(program: Path, is_too_wide: IsTooWide) -> list[Path]:
    """The program, and the folders that were installed with it."""
    real = Path(os.path.realpath(program))
    if "node_modules" in real.parts:
        return [Path(*real.parts[: real.parts.index("node_modules") + 1])]
    if real.parent.name == "bin":
        return _around(real.parent, is_too_wide)
    # A script may lie beside anything, so only a hidden folder with a mark counts as its own.
    folder = real.parent
    if is_too_wide(folder) or not any(part.startswith(".") for part in folder.parts):
        return [real]
    return [folder if any(any(folder.glob(mark)) for mark in _MARKS_BESIDE) else real]


def _needed_by(folder: Path, is_too_wide: IsTooWide) -> list[Path]:
    real = Path(os.path.realpath(folder))
    if is_too_wide(real) or could_be_planted_in(folder):
        return []
    found = [folder, *_around(real, is_too_wide)]
    if not str(real).startswith(_SYSTEM):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                    found += [_target(Path(entry)), *installation_of(Path(entry), is_too_wide)]
    # Every command sees `/usr`, and each path costs it a little time.
    needed = (path for path in found if not _is_in_usr(path))
    return list(dict.fromkeys(needed))


def could_be_planted_in(folder: Path) -> bool:
    """Whether a command could put a link to any file there, as in an activated `.venv`.

    Where the whole home is a workspace, its settings are still closed to commands.
    """
    is_setting = f"{folder}/".startswith((f"{Path.home()}/.", f"{Path.home()}/Library/"))
    return is_writable(folder) and not (is_setting and is_writable(Path.home()))


def _around(folder: Path, is_too_wide: IsTooWide) -> list[Path]:
    """A folder such as `~/.pulumi` has tokens beside its `bin`, so it takes a mark to show it."""
    top = folder.parent
    is_self_contained = folder.name == "shims" or any(os.path.exists(top / m) for m in _OWN_MARKS)
    # Outside the home, as in `/opt/homebrew`, a prefix may also hold databases.
    if is_too_wide(top) or not (is_self_contained or top.is_relative_to(Path.home().resolve())):
        return [folder, *filter(os.path.isdir, (top / "lib", top / "libexec", top / "include"))]
    if not (is_self_contained or os.path.isdir(top / "lib") or os.path.isdir(top / "libexec")):
        return [folder]
    python = top / "bin/python"
    if os.path.exists(top / "pyvenv.cfg") and python.is_symlink():
        base = Path(os.path.realpath(python)).parent.parent
        return [top, _target(python), *([] if is_too_wide(base) else [base])]
    return [top]


def _is_in_usr(path: Path) -> bool:
    return all(name.startswith("/usr/") for name in (str(path), os.path.realpath(path)))


def _target(link: Path) -> Path:
    """The name that a link has for its target, which may itself lead through links."""
    return Path(os.path.normpath(link.parent / link.readlink()))
