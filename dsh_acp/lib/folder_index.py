"""Finds protected names and dotenv files at any depth of a workspace, outside caches.

The tree is walked once, for all sessions. After that only the folders that changed are listed
again: inotify names them on Linux, and elsewhere each folder's change time is compared.
"""

import os
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from errno import EACCES, ENOENT, ENOTDIR
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.lib.caches import is_cache
from dsh_acp.seams.boundary import PROTECTED

if TYPE_CHECKING:
    from inotify_simple import INotify

MAX_FOLDERS = 50_000
PROTECTED_NAMES = frozenset(name.partition("/")[0] for name in PROTECTED)
_WITH_SECRETS = frozenset(
    {".envrc", ".flaskenv", ".dev.vars", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc"}
)

_COARSEST_CLOCK_NS = 2 * 10**9


class Folder(Struct, frozen=True, gc=False):
    changed: int | None
    """Its change time. None if that is so recent that another change could leave it the same."""
    children: dict[str, int]
    """The path and inode of each folder in it."""


class FolderIndex:
    def __init__(self, root: str, skipped: Collection[str] = ()) -> None:
        self.root = root
        self.is_complete = False
        """Whether the first walk has ended."""
        self.is_cut = False
        """Whether the workspace has more folders than are followed."""
        self.users = 0
        self._folders: dict[str, Folder] = {}
        self._found: dict[str, list[str]] = {}
        self._paths: list[str] = []
        self._skipped = set(skipped)
        self._watched: dict[int, str] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self._inotify: INotify | None = None
        self._events = 0

    @property
    def is_watched(self) -> bool:
        """Whether `paths` costs next to nothing while no folder changes."""
        return self.is_complete and self._inotify is not None

    def paths(self) -> list[str]:
        """The paths with such names, as they are now. It is the same list while none changes.

        The first call may take long, and can be made in a thread.
        """
        with self._lock:
            if not (self.is_complete or self._is_closed or self._inotify):
                self._start_watching()
            if stale := sorted(self._stale() if self.root in self._folders else [self.root]):
                self._list_all(stale)
                found = self._found.items()
                self._paths = [os.path.join(top, name) for top, names in found for name in names]
            self.is_complete = True
            return self._paths

    def close(self) -> None:
        self._is_closed = True  # which ends a walk
        with self._lock:
            self._stop_watching()

    def _stale(self) -> list[str]:
        if self._inotify:
            from inotify_simple import flags

            events = self._inotify.read(timeout=0)
            if any(event.mask & flags.Q_OVERFLOW for event in events):
                return list(self._folders)
            folders = {
                self._watched.get(event.wd)
                for event in events
                if event.mask & flags.ISDIR or not event.name or _is_of_interest(event.name)
            }
            for event in events:
                if event.mask & flags.IGNORED:
                    self._watched.pop(event.wd, None)
            return [folder for folder in folders if folder in self._folders]
        return [
            path
            for path, folder in self._folders.items()
            if folder.changed is None or folder.changed != _change_time(path)
        ]

    def _list_all(self, paths: list[str]) -> None:
        for path in paths:  # it grows, so the shallowest come first
            if self._is_closed:
                return
            if path in self._folders or path == self.root or self._is_wanted(path):
                paths += self._list(path)

    def _is_wanted(self, path: str) -> bool:
        parent = self._folders.get(os.path.dirname(path))
        if parent is None or path not in parent.children or _is_cache(path, ()):
            return False
        has_room = len(self._folders) < MAX_FOLDERS
        self.is_cut |= not has_room
        return has_room

    def _list(self, path: str) -> list[str]:
        """Returns the folders in it that are new."""
        self._watch(path)  # first, so that no change falls between the two
        changed, old = _change_time(path), self._folders.get(path)
        if changed and changed > time.time_ns() - _COARSEST_CLOCK_NS:
            changed = None
        inside, names, children = [], [], {}
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                inside.append(name := entry.name)
                # The first test spares most names a call.
                if (name[0] == "." or name[-1] in "vV") and _is_of_interest(name):
                    names.append(name)
                    if name.lower() == ".git":
                        continue
                if entry.is_dir(follow_symlinks=False) and entry.path not in self._skipped:
                    children[entry.path] = entry.inode()
        # A marker that appears in a folder which is already followed hides nothing.
        if old is None and path != self.root and _is_cache(path, inside):
            return []
        for child, inode in old.children.items() if old else ():
            if children.get(child) != inode:
                self._forget(child)
        self._folders[path] = Folder(changed, children)
        self._found.pop(path, None)
        if names:
            self._found[path] = names
        return [child for child in children if child not in self._folders]

    def _forget(self, top: str) -> None:
        paths = [top]
        for path in paths:
            self._found.pop(path, None)
            if folder := self._folders.pop(path, None):
                paths += folder.children

    def _start_watching(self) -> None:
        if sys.platform != "linux":
            return
        from inotify_simple import INotify, flags  # it loads ctypes, and runs `ldconfig`

        changes = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.ATTRIB
        self._events = changes | flags.ONLYDIR | flags.DONT_FOLLOW
        with suppress(OSError):  # the user's other programs may have used up the instances
            self._inotify = INotify()

    def _watch(self, path: str) -> None:
        if self._inotify is None:
            return
        try:
            watch = self._inotify.add_watch(path, self._events)
            self._watched[watch] = path
        except OSError as error:
            if error.errno not in (ENOENT, ENOTDIR, EACCES):
                self._stop_watching()  # too many folders: leave the watches to the user's editor

    def _stop_watching(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None


_shared: dict[str, FolderIndex] = {}


def shared_index(ctx: Context, root: Path, skipped: Collection[Path]) -> FolderIndex:
    """The one index of a folder in this process. It is closed with the last `ctx` that uses it."""
    real = os.path.realpath(root)
    if real not in _shared:
        _shared[real] = FolderIndex(real, [os.path.realpath(path) for path in skipped])
    index = _shared[real]
    index.users += 1

    def leave() -> None:
        index.users -= 1
        if not index.users:
            _shared.pop(real).close()

    ctx.effect(leave)
    return index


def may_hold_secrets(name: str) -> bool:
    """Whether a file is named like `.env`, `.env.local`, `prod.env` or `.npmrc`, in any case."""
    name = name.lower()
    is_dotenv = name.startswith((".env.", ".env-", ".env_")) or name.endswith(".env")
    return is_dotenv or name in _WITH_SECRETS


def _is_cache(path: str, inside: Collection[str]) -> bool:
    """Packages ship their authors' editor settings, and an install must not ask about each."""
    parent, name = os.path.split(path)
    return is_cache(name, inside, True, lambda manifest: os.path.exists(f"{parent}/{manifest}"))


def _is_of_interest(name: str) -> bool:
    return name.lower() in PROTECTED_NAMES or may_hold_secrets(name)


def _change_time(path: str) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None
