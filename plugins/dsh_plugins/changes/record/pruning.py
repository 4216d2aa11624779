"""Frees the space of snapshots: once a day, and when a workspace's last session is deleted."""

import fcntl
import math
import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import TurnEnded
from dsh_acp.seams.store import Deleted, Moved, Store
from dsh_plugins.changes.record.snapshots import DEFAULT_MAX_MB, Snapshots

needs = (Home, Store)
wants = (Snapshots,)

DAY = 24 * 3600
DAYS_WITHOUT_WORKSPACE = 7
"""A workspace may be on a disk that is not plugged in, or be what a command has just removed."""


def apply(ctx: Context) -> None:
    data, snapshots = ctx[Home].data, ctx.get(Snapshots)
    # Without snapshots, the store still has the copies that edits make.
    max_bytes = snapshots.max_bytes if snapshots else DEFAULT_MAX_MB * 2**20
    swept = data / "snapshots" / "swept"

    @ctx.on(Deleted)
    def prune(deleted: Deleted) -> None:
        from dsh_plugins.changes.record.journal import Journal

        with closing(Journal(data, deleted.header.id)) as journal:
            journal.forget_the_session()
        store = SnapshotStore.of(data, deleted.header.cwd)
        for note in store.folder.glob(f"pending/{deleted.header.id}.*"):
            note.unlink(missing_ok=True)
        if not ctx[Store].page(Path(deleted.header.cwd), None)[0]:
            _delete_unless_in_use(store.folder)

    @ctx.on(Moved)
    def bring_along(moved: Moved) -> None:
        from dsh_plugins.changes.record.moving import move_store

        move_store(SnapshotStore.of(data, moved.old), SnapshotStore.of(data, moved.new))

    @ctx.on(TurnEnded)
    def sweep_when_due(_: TurnEnded) -> None:
        if not swept.parent.exists():
            return
        if not swept.exists():
            swept.touch()
        elif swept.stat().st_mtime < time.time() - DAY:
            swept.touch()
            ctx.spawn(lambda: run_sync(sweep, swept.parent, max_bytes, abandon_on_cancel=True))


def sweep(snapshots: Path, max_bytes: int) -> None:
    from dsh_plugins.changes.record.scanner import expiry

    for folder in filter(Path.is_dir, snapshots.iterdir()):
        with suppress(OSError):  # one damaged store must not keep the others from expiring
            files = [folder, *folder.glob("contents.db*"), *folder.glob("manifests/*")]
            idle_days = (time.time() - max(map(os.path.getmtime, files))) / DAY
            # Without this file it is an earlier release's, which was only a cache.
            name = folder / "workspace"
            workspace = os.fsdecode(name.read_bytes()) if name.exists() else ""
            is_abandoned = min(idle_days, _days_gone(folder, workspace)) > DAYS_WITHOUT_WORKSPACE
            if is_abandoned or idle_days > expiry.MAX_DAYS:
                _delete_unless_in_use(folder)
            if folder.exists() and os.path.isdir(workspace):
                with closing(SnapshotStore(folder, workspace)) as store:
                    expiry.trim(store, max_bytes, max_bytes)
                    expiry.drop_old_objects(store, max_bytes)


def _days_gone(folder: Path, workspace: str) -> float:
    """How long the workspace has been known to be missing. A sweep that misses it notes that."""
    note = folder.with_name(f"{folder.name}.gone")  # in the folder, it would count as a use
    if not workspace:
        return math.inf
    if os.path.isdir(workspace):
        note.unlink(missing_ok=True)
        return 0
    if not note.exists():
        note.touch()
    return (time.time() - note.stat().st_mtime) / DAY


def _delete_unless_in_use(folder: Path) -> None:
    with suppress(FileNotFoundError, BlockingIOError):
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
            folder.with_name(f"{folder.name}.gone").unlink(missing_ok=True)
        finally:
            os.close(lock)
