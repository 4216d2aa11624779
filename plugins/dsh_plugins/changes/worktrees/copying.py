"""Copies a checkout's files: those that git lists, installed packages, and other ignored files.

Nothing is hard-linked, since a write in place would then change the original too.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib.caches import is_cache
from dsh_acp.lib.naming import named
from dsh_acp.lib.programs import SYSTEM_PATH, find_program
from dsh_plugins.changes.worktrees.checkout import names, output

MAX_IGNORED_BYTES = 100 * 2**20
"""Of one ignored file or folder that holds no packages. A larger one is linked."""
PACKAGES = frozenset({"node_modules", ".venv", "vendor", "deps", "Pods"})


def is_a_cache(folder: Path, *, ignored: bool = True) -> bool:
    if folder.is_symlink() or not folder.is_dir():
        return False
    return is_cache(
        folder.name, os.listdir(folder), ignored, lambda n: (folder.parent / n).exists()
    )


def is_direct(path: Path) -> bool:
    """Whether no folder on the way to a path is a link, which could lead out of its checkout."""
    return os.path.realpath(path.parent) == str(path.parent)


def outside_caches(
    top: Path, untracked: Iterable[str], tracked: Iterable[str]
) -> tuple[list[str], set[str]]:
    """The untracked files that are in no cache, and the caches that the project does not ignore."""
    known = {folder for name in tracked for folder in _folders_of(name)}

    @cache
    def is_one(folder: str) -> bool:
        return folder not in known and is_a_cache(top / folder, ignored=False)

    found = {name: next(filter(is_one, _folders_of(name)), "") for name in untracked}
    return [name for name in found if not found[name]], set(filter(None, found.values()))


def _folders_of(name: str) -> Iterator[str]:
    """Outermost first, each with its slash."""
    return accumulate(f"{part}/" for part in name.split("/")[:-1])


def outermost(paths: Iterable[str]) -> Iterator[str]:
    """Git names an ignored folder that is in an untracked one beside that folder."""
    last = "\0"
    for path in sorted(paths):
        if not path.startswith(last):
            last = path if path.endswith("/") else "\0"
            yield path.rstrip("/")


class Copier:
    def __init__(self, original: Path, top: Path, is_withheld: Callable[[Path], bool]) -> None:
        self._original, self._top, self._is_withheld = original, top, is_withheld
        self.listed: list[str] = []
        """The files that git does not ignore, those of submodules too."""
        self.ignored: list[str] = []
        """The other files that were copied, less the packages."""
        self.packages: list[str] = []
        self.linked: list[str] = []
        self.withheld: list[str] = []
        """The absolute paths of what the session may not read."""
        self._unreadable: list[str] = []
        self._folders: set[Path] = set()

    def copy_all(self, folder: str = "") -> None:
        checkout = self._original / folder
        tracked = names(checkout, "--cached")
        untracked, caches = outside_caches(checkout, names(checkout, "--others"), tracked)
        for name in (*tracked, *untracked):
            name = os.path.join(folder, name.rstrip("/"))
            source = self._original / name
            if source.is_dir() and not source.is_symlink():
                if (source / ".git").exists() and self._may_read(source):
                    self.copy_all(name)
                (self._top / name).mkdir(parents=True, exist_ok=True)
            elif self._copy_file(name):
                self.listed.append(name)
        ignored = names(checkout, "--others", "--ignored", "--directory")
        for name in outermost({*ignored, *caches}):
            name = os.path.join(folder, name)
            self._copy_ignored(name, _is_too_large(self._original / name))

    def mark_left_out(self) -> None:
        """Tell the copy's git which tracked files were left out, or it takes them for deleted."""
        tagged = names(self._original, "--cached", "-t")
        absent = {*self._unreadable, *(name[2:] for name in tagged if name.startswith("S "))}
        left_out = (
            name
            for name in names(self._top, "--deleted")
            if name in absent or self._is_withheld(self._original / name)
        )
        if listed := b"".join(os.fsencode(f"{name}\0") for name in left_out):
            output(self._top, "update-index", "--skip-worktree", "-z", "--stdin", input=listed)

    def doubts(self) -> list[str]:
        doubts = []
        if self.linked:
            doubts.append(f"Too large to copy, and so links to the original: {named(self.linked)}.")
        if self._unreadable:
            doubts.append(f"Left out, because they cannot be read: {named(self._unreadable)}.")
        return doubts

    def _copy_ignored(self, name: str, is_large: bool) -> None:
        source, target = self._original / name, self._top / name
        if not self._may_read(source):
            return
        if source.is_symlink() or not source.is_dir():
            if is_large:
                self._link(name)
            elif self._copy_file(name):
                self.ignored.append(name)
        elif is_a_cache(source):
            if source.name in PACKAGES or (source / "pyvenv.cfg").exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                _copy_tree(source, target)
                self.packages.append(name)
        elif not (source / ".git").is_file():  # which would make it another worktree
            # The folder itself is real, since a pattern such as `data/` does not match a link.
            target.mkdir(parents=True, exist_ok=True)
            for inner in (f"{name}/{each}" for each in os.listdir(source) if each != ".git"):
                if is_large and not is_a_cache(self._original / inner):
                    self._link(inner)
                else:
                    self._copy_ignored(inner, False)

    def _link(self, name: str) -> None:
        if self._may_read(self._original / name):
            (self._top / name).parent.mkdir(parents=True, exist_ok=True)
            (self._top / name).symlink_to(self._original / name)
            self.linked.append(name)

    def _copy_file(self, name: str) -> bool:
        source, target = self._original / name, self._top / name
        if not (source.is_symlink() or source.is_file()) or not self._may_read(source):
            return False
        # Git's index may still name files in a folder that has since become a link.
        if source.parent not in self._folders:
            if not is_direct(source):
                return False
            target.parent.mkdir(parents=True, exist_ok=True)
            self._folders.add(source.parent)
        try:
            shutil.copy2(source, target, follow_symlinks=False)
        except (PermissionError, FileNotFoundError):
            self._unreadable.append(name)
            return False
        return True

    def _may_read(self, source: Path) -> bool:
        if is_withheld := self._is_withheld(source):
            self.withheld.append(str(source))
        return not is_withheld


def _is_too_large(path: Path) -> bool:
    waiting, size = [path], 0
    while waiting and size <= MAX_IGNORED_BYTES:
        path = waiting.pop()
        with suppress(OSError):
            if path.is_symlink() or not path.is_dir():
                size += path.lstat().st_size
            elif not is_a_cache(path):
                waiting += path.iterdir()
    return size > MAX_IGNORED_BYTES


def _copy_tree(source: Path, target: Path) -> None:
    """`cp` is several times faster than `shutil`, and shares blocks where the disk can."""
    options = ["-c"] if sys.platform == "darwin" else []  # GNU's does so by default
    program = find_program("cp", first=SYSTEM_PATH) or "cp"
    done = subprocess.run([program, "-RPp", *options, source, target], capture_output=True)
    if done.returncode:
        raise Failure(done.stderr.decode(errors="replace").strip()[-1000:])
