"""Copies of protected files, from which a change can be seen and taken back."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dsh_acp.seams.boundary import PROTECTED

MAX_ENTRIES = 2000
"""For each protected folder, the shallowest first."""
MAX_BYTES = 2**20


class Copy(Struct, frozen=True):
    data: bytes | None
    """A link's target, or a file's content. None if it is too large, or no ordinary file."""
    mode: int
    stamp: int = 0
    """Tells one version from the next where there is no `data`."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def text(self) -> str:
        text = (self.data or b"").decode(errors="replace")
        return f"(a link to {text})\n" if self.is_link else text


class Change(Struct, frozen=True):
    path: Path
    before: Copy | None
    after: Copy | None
    can_be_undone: bool


class Listing(Struct):
    files: dict[str, Copy]
    cut: list[str]
    """The folders that had more entries than were looked at."""
    followed: list[Path]
    """Where the protected names that are links led."""


class Copies:
    def __init__(self) -> None:
        self._known: dict[str, tuple[tuple[int, int], Copy]] = {}

    def take(self, tops: Iterable[Path]) -> Listing:
        listing = Listing({}, [], [])
        for top in filter(os.path.lexists, map(str, tops)):
            # A protected name may be a link to a folder with an ordinary one.
            names = list(dict.fromkeys([top, os.path.realpath(top)]))
            listing.followed += map(Path, names[1:])
            for name in names:
                with suppress(OSError):
                    info = os.lstat(name)
                    if stat.S_ISDIR(info.st_mode):
                        names += (os.path.join(name, entry) for entry in sorted(os.listdir(name)))
                    elif not name.endswith((".sample", ".pyc")):
                        listing.files[name] = self._copy(name, info)
                if len(names) > MAX_ENTRIES:
                    del names[MAX_ENTRIES:]
                    listing.cut.append(top)
        return listing

    def since(self, before: Listing, tops: Iterable[Path]) -> list[Change]:
        tops = list(tops)
        # What a link led to is not gone when the link is.
        now, changes = self.take([*tops, *before.followed]), []
        for name in sorted({name for name, _ in before.files.items() ^ now.files.items()}):
            path, old, new = Path(name), before.files.get(name), now.files.get(name)
            is_listed = old is not None or any(map(path.is_relative_to, tops))
            if is_listed:  # what a new link leads to was there before
                is_sure = not any(map(path.is_relative_to, (*before.cut, *now.cut)))
                has_data = all(copy.data is not None for copy in (old, new) if copy)
                changes.append(Change(path, old, new, is_sure and has_data))
        return changes

    def is_as_before(self, change: Change) -> bool:
        return self.take([change.path]).files.get(str(change.path)) == change.before

    def _copy(self, name: str, info: os.stat_result) -> Copy:
        # A program can set a file's other times back, but not this one.
        version = info.st_ctime_ns, info.st_size
        if name not in self._known or self._known[name][0] != version:
            if stat.S_ISLNK(info.st_mode):
                copy = Copy(os.fsencode(os.readlink(name)), info.st_mode)
            elif (
                stat.S_ISREG(info.st_mode)
                and info.st_size <= MAX_BYTES
                and os.access(name, os.R_OK)
            ):
                copy = Copy(Path(name).read_bytes(), info.st_mode)
            else:
                copy = Copy(None, info.st_mode, info.st_ctime_ns)
            self._known[name] = version, copy
        return self._known[name][1]


def put(path: Path, copy: Copy | None) -> None:
    """Make the path hold the copy, or nothing. It never writes through a link."""
    if os.path.realpath(path.parent) != str(path.parent):
        raise OSError(f"A folder above {path} has become a link, so check what it leads to.")
    if os.path.isdir(path) and not os.path.islink(path):
        path.rmdir()
    path.unlink(missing_ok=True)
    if copy is None:
        with suppress(OSError):
            if path.parent.name in PROTECTED:  # a folder that was made for it
                path.parent.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if copy.is_link:
        path.symlink_to(os.fsdecode(copy.data or b""))
    else:
        with path.open("xb") as file:
            file.write(copy.data or b"")
            os.fchmod(file.fileno(), stat.S_IMODE(copy.mode))
