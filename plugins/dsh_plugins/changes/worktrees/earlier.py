"""Takes a session's changes back in a new copy, which then has the files of an earlier turn."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from dsh_acp.lib import merging
from dsh_acp.lib.naming import named
from dsh_acp.seams.changes import ABSENT, State, Work
from dsh_acp.seams.worktrees import Worktree
from dsh_plugins.changes.worktrees.copying import is_direct


def take_back(
    worktree: Worktree, work: Sequence[Work], content: Callable[[State], bytes | None]
) -> list[str]:
    """Returns the doubts that remain."""
    stuck = []
    # Deletions come first, since a new file may stand where a folder was.
    for each in sorted(work, key=lambda each: each.change.before != ABSENT):
        path = Path(worktree.top, each.path if os.path.isabs(each.path) else worktree.prefix)
        if os.path.isabs(each.path):  # it is outside the workspace
            if not path.is_relative_to(worktree.original):
                continue
            path = Path(worktree.top) / path.relative_to(worktree.original)
        else:
            path /= each.path
        if not _put_back(path, each, content):
            stuck.append(each.path)
    return [f"These could not be put back as they were: {named(stuck)}."] if stuck else []


def _put_back(path: Path, work: Work, content: Callable[[State], bytes | None]) -> bool:
    before, data = work.change.before, content(work.change.before)
    if work.lines is not None:
        data = merging.joined(merging.without(work.lines, work.hunks))
    if not is_direct(path) or before.kind == "unknown" or (before.kind == "file" and data is None):
        return False
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if before.kind in ("link", "file"):
        path.parent.mkdir(parents=True, exist_ok=True)
    if before.kind == "link":
        path.symlink_to(before.content)
    elif before.kind == "file" and data is not None:
        path.write_bytes(data)
        path.chmod(before.mode)
    return True
