"""Hands the copies of a workspace that has moved to the store of its new place."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from dsh_acp.lib.change_log import moved_git_dir
from dsh_acp.lib.snapshot_store import SnapshotStore


def move_store(old: SnapshotStore, new: SnapshotStore) -> None:
    """Merge the old store into the new one, which may be in use.

    It is safe to repeat after a kill.
    """
    if not old.exists:
        return
    with closing(old), closing(new):
        old.open()
        new.absorb(old)
    for source in old.folder.glob("git/*/source"):
        before = Path(os.fsdecode(source.read_bytes()))
        git_dir = moved_git_dir(before, Path(old.workspace), Path(new.workspace))
        target = new.objects_of(str(git_dir))
        source.write_bytes(os.fsencode(git_dir))
        shutil.copytree(source.parent, target, copy_function=_link, dirs_exist_ok=True)
    shutil.rmtree(old.folder)


def _link(source: str, target: str) -> None:
    if not os.path.exists(target):
        os.link(source, target)
