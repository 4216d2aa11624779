"""Tells whether a merge would take uncommitted work out of the workspace.

A copy begins with the uncommitted files, so a `git checkout .` in it looks like any other change.
"""

from pathlib import Path

from dsh_acp.lib import git, merging
from dsh_acp.seams.worktrees import Version


def loses_work(path: Path, now: Version | None, merged: Version | None) -> bool:
    """Whether `merged` lacks a change that the file has now, and HEAD has not."""
    committed = _committed(path)
    versions = [committed, *(version.data if version else None for version in (now, merged))]
    if versions[0] == versions[1]:
        return False
    # Git may store other line endings than it checks out.
    old, present, new = (merging.lines_of((v or b"").replace(b"\r\n", b"\n")) for v in versions)
    if old is None or present is None or new is None:
        return True
    old, present, new = map(_ended, (old, present, new))
    edits = merging.edits_between(old, present)
    return len(merging.already_in(old, edits, new)) < len(edits)


def _committed(path: Path) -> bytes | None:
    if (top := git.checkout_of(path.parent)) is None:
        return None
    done = git.run(top, "cat-file", "blob", f"HEAD:{path.relative_to(top)}")
    return None if done.returncode else done.stdout


def _ended(lines: merging.Lines) -> tuple[bytes, ...]:
    """A last line is no other line for getting an ending when one is added below it."""
    return tuple(line.removesuffix(b"\n") + b"\n" for line in lines)
