"""Bounds a store by age and size. What a scanner or an unfinished command relies on stays."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_acp.lib.snapshot_store import SnapshotStore, is_locked
from dsh_plugins.changes.record.scanner import manifest
from dsh_plugins.changes.record.scanner.pending import pending_in

MAX_DAYS = 90
DAY = 24 * 3600
STORE_TO_WORKSPACE = 2
"""How many times the budget for one snapshot the whole store may hold."""


@contextmanager
def scanning(store: SnapshotStore) -> Iterator[None]:
    """Hold off expiry during a scan, since no manifest names the new contents yet."""
    with open(f"{store.folder}/scanning", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def trim(store: SnapshotStore, max_bytes: int, output_bytes: int) -> None:
    """Output goes first, the largest before the rest. Then the oldest contents go."""
    with (store.folder / "scanning").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # that scanner trims when it is done
        oldest = time.time() - MAX_DAYS * DAY
        needed, contents = _needed(store.folder, oldest), store.listing()
        total = sum(size for _, size, _, _ in contents)
        output = sum(size for _, size, _, is_output in contents if is_output)
        doomed = []
        contents.sort(key=lambda row: (0, -row[1], row[2]) if row[3] else (1, 0, row[2]))
        for name, size, used, is_output in contents:
            is_over = total > max_bytes * STORE_TO_WORKSPACE
            if name not in needed and (
                used < oldest or is_over or (is_output and output > output_bytes)
            ):
                doomed.append(name)
                total -= size
                output -= size if is_output else 0
        store.remove(doomed)


def drop_old_objects(store: SnapshotStore, max_bytes: int) -> None:
    """Trim the kept git objects that their repository has dropped. The others take up no space."""
    orphans = []
    for source in store.folder.glob("git/*/source"):
        git_dir = Path(os.fsdecode(source.read_bytes()))
        for path in source.parent.glob("**/objects/**/*"):
            if path.is_file() and not (git_dir / path.relative_to(source.parent)).exists():
                info = path.stat()  # losing its other name set the time
                orphans.append((info.st_ctime, info.st_size, path))
    total, now = sum(size for _, size, _ in orphans), time.time()
    for lost, size, path in sorted(orphans):
        if lost < now - MAX_DAYS * DAY or (total > max_bytes and lost < now - DAY):
            path.unlink(missing_ok=True)
            total -= size
    for temp_file in (*store.folder.glob("files/draft-*"), *store.folder.glob("git/*/draft-*")):
        if temp_file.stat().st_mtime < now - DAY:
            temp_file.unlink(missing_ok=True)


def _needed(store: Path, oldest: float) -> set[str]:
    places = []
    for path, note in pending_in(store):
        if note.time / 10**9 < oldest:
            path.unlink(missing_ok=True)
        else:
            places.append((store / "manifests" / note.bookmark.manifest, note.bookmark.offset))
    for path in store.glob("manifests/*"):
        with suppress(FileNotFoundError):
            if is_locked(path) or path.stat().st_mtime >= oldest:
                places.append((path, -1))
            elif all(path != marked for marked, _ in places):
                path.unlink()
    needed: set[str] = set()
    for path, end in places:
        with suppress(OSError):
            entries, histories = manifest.read(path, end)
            needed.update(entry.content for entry in entries.values())
            needed.update(name for each in histories.values() for _, name in each.files.values())
    return needed
