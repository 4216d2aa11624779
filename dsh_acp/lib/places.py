"""Recognises a workspace's folder after it was renamed or moved.

Each folder that has had a session leaves marks here. Two clones of one project share none of them.
"""

import hashlib
import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib.git import checkout_of
from dsh_acp.lib.ledger import Ledger

MAX_MARKED_NAMES = 50


class Places:
    def __init__(self, data: Path) -> None:
        self._folder = data / "places"

    def note(self, cwd: Path, formerly: str = "") -> None:
        """Remember a folder as it now is. Without that, only a move goes unnoticed."""
        if not os.path.isdir(cwd):  # it has just been moved, and its marks are needed
            return
        with suppress(Failure, OSError):
            before = self._entry(cwd)
            former = [*before.get("formerly", ()), *filter(None, [formerly])]
            entry = {"marks": sorted(_marks(cwd)), "formerly": former}
            if entry != before:
                # The next turn would write lost marks again, but not a former name.
                Ledger(self._folder, cwd).write([entry], sync=bool(former))

    def is_known(self, cwd: Path) -> bool:
        return bool(self._entry(cwd))

    def formerly(self, cwd: Path) -> list[str]:
        return list(self._entry(cwd).get("formerly", ()))

    def origin_of(self, cwd: Path) -> Path | None:
        """The folder that is gone, of which this one has the marks."""
        marks = _marks(cwd)
        if not marks.isdisjoint(self._entry(cwd).get("marks", ())):
            return None
        for file in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                stored = json.loads(file.read_bytes())
                is_same = not marks.isdisjoint(stored["entries"][0]["marks"])
                if is_same and is_gone(stored["workspace"]):
                    return Path(stored["workspace"])
        return None

    def forget(self, old: Path) -> None:
        (self._folder / f"{hashlib.sha256(os.fsencode(old)).hexdigest()}.json").unlink(True)

    def _entry(self, cwd: Path) -> dict[str, list[str]]:
        with suppress(Failure):
            return next(iter(Ledger(self._folder, cwd).read()), {})
        return {}


def is_gone(folder: str) -> bool:
    """A link that was left in its place counts as gone too."""
    return not os.path.isdir(folder) or os.path.realpath(folder) != folder


def _marks(cwd: Path) -> set[str]:
    """A rename keeps inodes and times. A move to another disk keeps git's record of the clone."""
    marks = set()
    with suppress(OSError), os.scandir(cwd) as entries:
        inode = os.stat(cwd).st_ino  # alone it proves nothing, since the next folder may reuse it
        for entry in islice(entries, MAX_MARKED_NAMES):
            marks.add(f"{inode} {entry.inode()} {entry.stat(follow_symlinks=False).st_mtime_ns}")
    if top := checkout_of(cwd):
        with suppress(OSError), (top / ".git/logs/HEAD").open("rb") as reflog:
            if first := reflog.readline(1000):
                born = os.stat(top / ".git/description").st_mtime_ns  # clones of one second differ
                place = os.fsencode(f"{born} {cwd.relative_to(top)}")
                marks.add(hashlib.sha256(first + place).hexdigest())
    return marks
