"""What changed in a local folder since the last look.

Git finds the touched files fast, applies the ignore rules and keeps the old contents. It knows
nothing of permissions or empty folders, and it stops at a nested repository, so the tree itself is
followed here: a folder is listed again when its own times have moved.
"""

import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from dsh_acp.kernel import Failure
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, State
from dsh_acp.seams.processes import Processes
from dsh_plugins.sessions.rewind.pruning import short_hash
from dsh_plugins.sessions.rewind.shadow import Shadow
from dsh_plugins.sessions.rewind.states import MAX_BYTES

MAX_PATHS = 250_000
MAX_TOTAL_BYTES = 2 * 2**30
RECENT_NANOSECONDS = 2 * 10**9
TICK_NANOSECONDS = 20 * 10**6
"""How far the times of files may lag behind the clock."""


class TooLarge(Failure):
    pass


class Stamp(NamedTuple):
    mode: int
    size: int
    changed: int
    readable: bool

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode) and self.readable

    @property
    def is_stored(self) -> bool:
        ordinary = stat.S_ISREG(self.mode) and self.size <= MAX_BYTES and self.readable
        return ordinary or stat.S_ISLNK(self.mode)


Moves = dict[str, Stamp | None]
"""The paths that may have changed, and what each was."""


class Snapshots:
    def __init__(self, processes: Processes, home: Path, root: Path, skip: Sequence[Path]) -> None:
        self._shadow = Shadow(processes, home / short_hash(root), root)
        self._root = f"{root}/"
        self._skip = {str(path.relative_to(root)) for path in skip if path.is_relative_to(root)}
        self._stamps: dict[str, Stamp] = {}
        self._listings: dict[str, set[str]] = {}  # of each folder, with what is ignored
        self._unsure: set[str] = set()  # not in the index, or too new for times to tell
        self._bytes = 0
        self._looked_at, self._lost_ignored = 0, False

    def close(self) -> None:
        self._shadow.close()

    async def take(self, keep: Callable[[bytes], str] | None) -> list[Change]:
        """With `keep`, which saves a content and names it, gives the changes since the last one."""
        since, self._looked_at, self._lost_ignored = self._looked_at, time.time_ns(), False
        if not self._stamps:
            cached = await self._shadow.open()
            await self._update(await self._survey(set(), [""]), cached)
            self._shadow.share()
            return []
        touched = await self._shadow.touched()
        moves = await self._survey(touched, await run_sync(self._suspects))
        stored = {path for path, old in moves.items() if old and old.is_stored}
        changes: list[Change] = []
        if keep and moves:
            with tempfile.TemporaryDirectory(prefix="own-", dir=self._shadow.folder) as olds:
                await self._shadow.copy_out(stored, olds)
                changes = await run_sync(self._compare, moves, f"{olds}/", keep)
            if self._lost_ignored:
                changes = await run_sync(self._spare_the_moved, changes, since)
        await self._update(moves, stored)
        return changes

    async def _update(self, moves: Moves, indexed: set[str]) -> None:
        stored = {path for path in moves if (new := self._stamps.get(path)) and new.is_stored}
        await self._shadow.drop(indexed - stored)
        await self._shadow.store(stored)

    def _suspects(self) -> list[str]:
        suspects, self._unsure = list(self._unsure), set()
        for folder in self._listings:
            try:
                if os.lstat(self._root + folder).st_ctime_ns == self._stamps[folder].changed:
                    continue
            except OSError:
                pass
            suspects.append(folder)
        return suspects

    async def _survey(self, touched: set[str], suspects: Iterable[str]) -> Moves:
        moves: Moves = {path: self._stamps.get(path) for path in touched}
        level = {*touched, *suspects}
        while level:
            found = await run_sync(self._examine, level, moves)
            if len(self._stamps) > MAX_PATHS or self._bytes > MAX_TOTAL_BYTES:
                raise TooLarge(
                    f"the workspace has over {MAX_PATHS:,} files or {MAX_TOTAL_BYTES >> 30} GB "
                    "that no `.gitignore` names"
                )
            level = found - await self._shadow.ignored(found)
        return moves

    def _examine(self, paths: set[str], moves: Moves) -> set[str]:
        """Bring the stamps of these paths up to date. Gives the new paths in those folders."""
        found: set[str] = set()
        recent = time.time_ns() - RECENT_NANOSECONDS
        for path in sorted(paths):  # a folder comes before what is in it
            if path and path not in self._listings.get(path.rpartition("/")[0], ()):
                continue
            new = _stamp(self._root + path)
            if new is None or not new.is_folder:
                for child in self._listings.pop(path, ()):
                    self._remove(child, moves)
            if new is None:
                self._listings.get(path.rpartition("/")[0], set()).discard(path)
            self._set(path, new, moves)
            if new and (new.changed > recent or not (new.is_stored or new.is_folder)):
                self._unsure.add(path)
            if new and new.is_folder:
                before, now = self._listings.get(path, set()), self._list(path)
                self._listings[path] = now
                found |= now - before
                for child in before - now:
                    self._remove(child, moves)
        return found

    def _list(self, folder: str) -> set[str]:
        try:
            names = os.listdir(self._root + folder)
        except (FileNotFoundError, NotADirectoryError):  # it went just now
            return set()
        prefix = folder and f"{folder}/"
        return {prefix + name for name in names if name.lower() != ".git"} - self._skip

    def _remove(self, path: str, moves: Moves) -> None:
        gone = [path]
        for each in gone:
            gone += self._listings.pop(each, ())
            self._lost_ignored |= each not in self._stamps
            self._set(each, None, moves)

    def _set(self, path: str, new: Stamp | None, moves: Moves) -> None:
        old = self._stamps.pop(path, None)
        if new:
            self._stamps[path] = new
        if new != old:
            moves.setdefault(path, old)
            self._bytes += _weight(new) - _weight(old)

    def _compare(self, moves: Moves, olds: str, keep: Callable[[bytes], str]) -> list[Change]:
        changes = []
        for path, old in sorted(moves.items()):
            before = _look(olds + path, old)
            after = _look(self._root + path, self._stamps.get(path))
            if before != after or after[0] == UNKNOWN:
                states = (
                    state if data is None else State(state.kind, state.mode, keep(data))
                    for state, data in (before, after)
                )
                changes.append(Change(path, *states))
        return changes

    def _spare_the_moved(self, changes: list[Change], since: int) -> list[Change]:
        """An ignored file that was moved into view looks new, but to delete it would lose it."""
        kept = {change.before.content for change in changes}

        def spared(change: Change) -> Change:
            is_new = change.before == ABSENT and change.after.kind == "file"
            if is_new and change.after.content not in kept:
                with suppress(OSError):
                    if os.lstat(self._root + change.path).st_mtime_ns < since - TICK_NANOSECONDS:
                        return Change(change.path, UNKNOWN, change.after)
            return change

        return list(map(spared, changes))


def _stamp(path: str) -> Stamp | None:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    needed = os.R_OK | os.X_OK if stat.S_ISDIR(info.st_mode) else os.R_OK
    return Stamp(info.st_mode, info.st_size, info.st_ctime_ns, os.access(path, needed))


def _weight(stamp: Stamp | None) -> int:
    return stamp.size if stamp and stamp.is_stored else 0


def _look(path: str, stamp: Stamp | None) -> tuple[State, bytes | None]:
    if stamp is None:
        return ABSENT, None
    try:
        if stamp.is_folder:
            return State("folder", stat.S_IMODE(stamp.mode)), None
        if stat.S_ISLNK(stamp.mode):
            return State("link", content=os.readlink(path)), None
        if stamp.is_stored:
            return State("file", stat.S_IMODE(stamp.mode)), Path(path).read_bytes()
    except OSError:
        pass
    return UNKNOWN, None
