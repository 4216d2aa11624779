"""Rewrites a worktree's paths to the original checkout, and warns of those that remain.

Installers write absolute paths: in links, in scripts, and in the files of an editable install.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from dsh_acp.lib.naming import named
from dsh_acp.lib.storage import write_atomically
from dsh_acp.seams.markdown import code
from dsh_plugins.changes.worktrees.copying import Copier

VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
MAX_TEXT_BYTES = 2**20

_SITE = "lib/*/site-packages"
_EDITABLE = ("*.pth", "*.egg-link", "*editable*.py")
_IN_PACKAGES = (
    *("pyvenv.cfg", "bin/*", ".bin/*", f"{_SITE}/*.dist-info/direct_url.json"),
    *(f"{_SITE}/{pattern}" for pattern in _EDITABLE),
)


def repoint(original: Path, top: Path, copier: Copier) -> list[str]:
    """Point the copy's links and installed paths at `top`. Returns warnings about the rest."""
    doubts = []
    listed = (name for name in copier.listed if os.path.islink(top / name))
    if leading_back := [name for name in listed if _leads_into(top / name, original)]:
        doubts.append(f"These links lead to the original: {named(leading_back)}.")
    inside = (link for name in copier.packages for link in _links_in(top / name))
    for link in (*filter(os.path.islink, (top / name for name in copier.ignored)), *inside):
        _repoint_link(link, original, top)
    for name in copier.packages:
        for file in (file for pattern in _IN_PACKAGES for file in (top / name).glob(pattern)):
            if not _leads_into(file, top) or file.is_symlink():
                continue
            if _mentions(text := _text_of(file), original):
                write_atomically(file, _rewritten(file, text, original, top), sync=False)
    settings = (name for name in copier.ignored if Path(name).name.startswith(".env"))
    if naming := [name for name in settings if _mentions(_text_of(top / name), original)]:
        doubts.append(f"These name the original's folder: {named(naming)}.")
    doubts += (
        f"The Python environment {code(str(each))} imports the original's code."
        for each in _outside_environments(original, top, copier)
        if _imports_from(each, original)
    )
    return doubts


def variables(original: Path, top: Path) -> dict[str, str]:
    """The environment variables that have paths in `original`, rewritten to `top`."""

    def moved(entry: str) -> str:
        real = Path(os.path.realpath(entry))
        is_inside = os.path.isabs(entry) and real.is_relative_to(original)
        return str(top / real.relative_to(original)) if is_inside else entry

    given = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    new = {name: ":".join(map(moved, value.split(":"))) for name, value in given.items()}
    return {name: value for name, value in new.items() if value != given[name]}


def _links_in(folder: Path | str) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in list(entries):
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir():
                yield from _links_in(entry.path)


def _leads_into(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)


def _repoint_link(link: Path, original: Path, top: Path) -> None:
    """Point a link into the copy if it led into the original, and else at its old target."""
    text = os.readlink(link)
    if not os.path.isabs(text) and Path(os.path.normpath(link.parent / text)).is_relative_to(top):
        return
    target = original / link.parent.relative_to(top) / text
    target = Path(os.path.normpath(Path(os.path.realpath(target.parent), target.name)))
    if target.is_relative_to(original):
        target = top / target.relative_to(original)
    link.unlink()
    link.symlink_to(target)


def _text_of(file: Path) -> bytes:
    if not file.is_file() or file.stat().st_size > MAX_TEXT_BYTES:
        return b""
    data = file.read_bytes()
    return b"" if b"\0" in data else data


def _pattern(folder: str) -> bytes:
    """Matches the folder, and no other whose name begins or ends the same."""
    return rb"(?<![\w.-])" + re.escape(os.fsencode(folder)) + rb"(?![\w.-])"


def _mentions(text: bytes, folder: Path) -> bool:
    return any(re.search(_pattern(each), text) for each in (str(folder), quote(str(folder))))


def _rewritten(file: Path, text: bytes, original: Path, top: Path) -> bytes:
    old, new = str(original), str(top)
    if file.name == "direct_url.json":
        old, new = quote(old), quote(new)
    shebang = re.match(b"#!" + _pattern(old) + rb"(\S*)(.*)", text)
    if shebang and " " in new:
        # A shebang cannot hold a space. This is how pip starts Python from such a folder.
        program = os.fsencode(shlex.quote(new + os.fsdecode(shebang[1])))
        start = b"#!/bin/sh\n'''exec' %b%b \"$0\" \"$@\"\n' '''" % (program, shebang[2])
        text = start + text[shebang.end() :]
    if file.name.startswith("activate"):
        unquoted = rb"(?<=[= ])" + _pattern(old)
        text = re.sub(unquoted, lambda _: os.fsencode(shlex.quote(new)), text)
    not_yet_new = b"(?!%b)" % re.escape(os.fsencode(new))  # the copy may lie inside the original
    return re.sub(not_yet_new + _pattern(old), lambda _: os.fsencode(new), text)


def _outside_environments(original: Path, top: Path, copier: Copier) -> list[Path]:
    """The Python environments that a command in the copy could use, and that were not copied."""
    path = variables(original, top).get("PATH", os.environ.get("PATH", ""))
    pythons = filter(None, (shutil.which(name, path=path) for name in ("python", "python3")))
    found = [Path(python).parent.parent for python in pythons]
    found += (top / name for name in copier.ignored if os.path.islink(top / name))
    found += map(Path, filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))))
    real = dict.fromkeys(Path(os.path.realpath(each)) for each in (*found, Path.home() / ".local"))
    return [
        each for each in real if not (each.is_relative_to(top) or each.is_relative_to(original))
    ]


def _imports_from(environment: Path, original: Path) -> bool:
    sites = (*environment.glob("lib/*/*-packages"), *environment.glob("local/lib/*/*-packages"))
    files = (file for site in sites for pattern in _EDITABLE for file in site.glob(pattern))
    return any(_mentions(_text_of(file), original) for file in files)
