"""The names in a local folder, each with the stamp that tells whether it has changed.

A full scan and the fast path are the same walk. The first starts at the top, and the second at the
paths that the watcher names.
"""

import os
import time
from collections.abc import Collection
from pathlib import Path
from stat import S_IFMT, S_ISDIR, S_ISREG

from msgspec import Struct

from dsh_acp.lib.caches import is_cache
from dsh_plugins.changes.record.scanner.git import IgnoreRules
from dsh_plugins.changes.record.scanner.repository import Repositories
from dsh_plugins.changes.record.scanner.stamps import is_recent
from dsh_plugins.changes.record.scanner.watcher import Watcher

MAX_PATHS = 500_000


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    mode: int
    size: int
    modified: int
    changed: int
    inode: int
    links: int


class Entry(Struct, array_like=True, gc=False):
    stamp: Stamp
    ignored: bool
    unsure: bool = False
    """Whether it is so new that it could change again and keep its stamp."""
    content: str = ""
    """The name of a file's copy in the store."""
    blob: str = ""
    """In place of a copy: the object that has the same bytes."""
    objects: str = ""
    """The store's name for the repository that has the `blob`."""
    target: bytes = b""
    """What a link points to."""
    is_listed: bool = False
    is_cache: bool = False
    is_made: bool = False
    """Whether it is ignored, a command created it, and only commands have changed it."""


UNSEEN = Entry(Stamp(0, 0, 0, 0, 0, 0), ignored=True)
"""What a path was, if its folder was there but was not listed."""

Moves = dict[str, Entry | None]
"""The paths that may have changed, and what each was."""


class Tree:
    def __init__(
        self,
        root: Path,
        skipped: set[str],
        rules: IgnoreRules,
        repositories: Repositories,
        watcher: Watcher,
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.too_full: set[str] = set()
        """The folders that are not listed, because there are too many paths."""
        self._root, self._skipped, self._watcher = f"{root}/", skipped, watcher
        self._rules, self._repositories = rules, repositories
        self._listings: dict[str, set[str]] = {}
        self._hard_links: set[str] = set()  # a write through another name raises no event here
        self._found_a_hard_link = False
        self._moves: Moves = {}

    def update(self, everything: bool) -> Moves:
        suspects = self._watcher.drain()
        if everything or suspects is None or self._root_was_replaced():
            self._walk([""])
        else:
            self._found_a_hard_link = False
            self._walk(self._topmost(suspects | self._hard_links))
            if self._found_a_hard_link:  # its other names could be anywhere
                self._walk([""])
        moves, self._moves = self._moves, {}
        return moves

    def _root_was_replaced(self) -> bool:
        old, new = self.entries.get(""), _stamp(self._root)
        return not (old and new and old.stamp.inode == new.inode)

    def _topmost(self, paths: set[str]) -> list[str]:
        def is_below_another(path: str) -> bool:
            while path:
                path = _parent(path)
                if path in paths:
                    return True
            return False

        # Whether a folder is a repository shows when it is listed.
        paths = {_parent(p) if _name(p) == ".git" else p for p in paths - self._skipped}
        known = (path for path in paths if _parent(path) in self._listings)
        return [path for path in known if not is_below_another(path)]

    def _walk(self, level: Collection[str]) -> None:
        """Examine these paths and all below them, a level at a time, since git is asked in bulk."""
        entries, root = self.entries, self._root
        while level:
            now, stamps = time.time_ns(), {}
            for path in level:
                old, stamp = entries.get(path), _stamp(root + path)
                if stamp is None:
                    self._remove(path)
                elif old is None or old.stamp != stamp or old.unsure or old.is_listed:
                    stamps[path] = stamp
            ignored, below = self._judge(stamps), list[str]()
            for path, stamp in stamps.items():
                old = entries.get(path)
                entry = Entry(stamp, path in ignored, is_recent(stamp.changed, now))
                self._set(path, old, entry)
                if S_ISDIR(stamp.mode) or (old and old.is_listed):
                    below += self._relist(path, entry, len(below))
            level = below

    def _judge(self, stamps: dict[str, Stamp]) -> set[str]:
        """The paths among these that git ignores.

        A path keeps its first answer, so that editing `.gitignore` does not look like changing
        files.
        """
        ignored, unknown = set(), []
        for path in stamps.keys() - self._repositories.tracked - {""}:
            old = self.entries.get(path)
            if old and S_IFMT(old.stamp.mode) == S_IFMT(stamps[path].mode):
                if old.ignored:
                    ignored.add(path)
            elif self.entries[_parent(path)].ignored:
                ignored.add(path)
            else:
                unknown.append(path)
        return ignored | self._rules.ignored(unknown)

    def _set(self, path: str, old: Entry | None, entry: Entry) -> None:
        self.entries[path] = entry
        if old:
            self._moves.setdefault(path, old)
            self._hard_links.discard(path)
        elif path:
            above = path.rpartition("/")[0]
            was = self._moves.get(above)
            unseen = was and (was is UNSEEN or (S_ISDIR(was.stamp.mode) and not was.is_listed))
            self._moves.setdefault(path, UNSEEN if unseen else None)
            self._listings[above].add(path)
        else:
            self._moves.setdefault(path, None)
        if entry.stamp.links > 1 and S_ISREG(entry.stamp.mode):
            self._found_a_hard_link |= not old or old.stamp != entry.stamp
            self._hard_links.add(path)

    def _relist(self, folder: str, entry: Entry, waiting: int) -> set[str]:
        before = self._listings.get(folder, set())
        self.too_full.discard(folder)
        now = self._list(folder, entry, waiting) if S_ISDIR(entry.stamp.mode) else None
        for path in before - (now or set()):
            self._remove(path)
        if now is None:
            self._listings.pop(folder, None)
            self._watcher.forget(folder)
            return set()
        entry.is_listed = True
        self._listings[folder] = before
        return now

    def _list(self, folder: str, entry: Entry, waiting: int) -> set[str] | None:
        """The names in a folder. None if it cannot be read, is a cache, or has too many."""
        self._watcher.watch(folder)  # first, so that nothing falls between the two
        try:
            names = set(os.listdir(self._root + folder))
        except OSError:
            return None
        prefix = folder and f"{folder}/"
        # A folder that had files stays followed, or a marker would hide them from a rewind.
        if folder and not self._listings.get(folder) and folder not in self._repositories.tracked:
            beside = self._root + os.path.join(_parent(folder), "")
            if is_cache(_name(folder), names, entry.ignored, lambda n: os.path.exists(beside + n)):
                entry.is_cache = True
                return None
            if len(self.entries) + waiting + len(names) > MAX_PATHS:
                self.too_full.add(folder)
                return None
        if ".git" in names:
            self._repositories.follow(folder)
            dot_git = _stamp(f"{self._root}{prefix}.git")
            if dot_git and S_ISDIR(dot_git.mode):  # `repository` keeps that in its own way
                names.remove(".git")
        return {prefix + name for name in names} - self._skipped

    def _remove(self, top: str) -> None:
        self._listings.get(_parent(top), set()).discard(top)
        gone = [top]
        for path in gone:
            gone += self._listings.pop(path, ())
            if old := self.entries.pop(path, None):
                self._hard_links.discard(path)
                self.too_full.discard(path)
                self._moves.setdefault(path, old)
                self._watcher.forget(path)


def _stamp(path: str) -> Stamp | None:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return Stamp(
        info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino, info.st_nlink
    )


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _name(path: str) -> str:
    return path.rpartition("/")[2]
