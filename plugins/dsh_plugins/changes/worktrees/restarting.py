"""Gives a new copy the commit and the files that a recorded thread began with."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib import git
from dsh_acp.lib.naming import named
from dsh_acp.seams.worktrees import Start, Version, Worktree
from dsh_plugins.changes.worktrees.checkout import delete_folder, head_of, names, output
from dsh_plugins.changes.worktrees.copying import is_direct


def go_back(
    worktree: Worktree,
    start: Start,
    listed: list[str],
    uncommitted: Callable[[], Iterable[str]],
    is_withheld: Callable[[Path], bool],
) -> list[str]:
    """Put the copy back to `start`, and return the doubts about it.

    `listed` has the files that git does not ignore, and is brought up to date. `uncommitted` gives
    those in which the original now differs from its commit.
    """
    top, original = Path(worktree.top), Path(worktree.original)
    files = {name: it for name, it in start.files.items() if not is_withheld(original / name)}
    if start.commit is not None:
        newer = _move_head(top, start.commit) | set(uncommitted())
        newer -= {*start.files, *start.unknown}
        newer = {name for name in newer if not is_withheld(original / name)}
        _check_out(top, newer, start.commit)
        listed[:] = dict.fromkeys([*listed, *newer])
    stuck = _write(top, files)
    listed[:] = [name for name in listed if os.path.lexists(top / name)]
    doubts = [f"These could not be put back as they were: {named(stuck)}."] if stuck else []
    if start.unknown:
        doubts.append(f"As they are now, since there is no older copy: {named(start.unknown)}.")
    if start.commit and (top / ".gitmodules").exists():
        doubts.append("Submodules are as they are now.")
    return doubts


def _move_head(top: Path, commit: str) -> set[str]:
    """Returns the paths that differ. Later commits lose their names, which lead to a solution."""
    head, tracked = head_of(top), names(top, "--cached")
    is_on_a_branch = git.run(top, "symbolic-ref", "--quiet", "HEAD").returncode == 0
    later = [f"--no-merged={commit}"] if commit else []
    deletions = output(top, "for-each-ref", "--format=delete %(refname)", *later)
    output(top, "update-ref", "--stdin", input=deletions)
    if commit:
        output(top, "update-ref", "HEAD", commit)
    elif not is_on_a_branch:
        output(top, "symbolic-ref", "HEAD", "refs/heads/main")
    delete_folder(top / ".git/logs")
    output(top, "read-tree", commit or "--empty")
    if not (head and commit):
        return {*tracked, *names(top, "--cached")}
    options = "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=all"
    return set(os.fsdecode(output(top, "diff-tree", *options, commit, head)).split("\0")[:-1])


def _check_out(top: Path, paths: set[str], commit: str) -> None:
    """The copy's config is new, so only a filter from the user's own config can run."""
    tracked = paths.intersection(names(top, "--cached")) if commit else set()
    _remove(top, paths - tracked)
    listed = b"".join(os.fsencode(f"{name}\0") for name in tracked)
    output(top, "checkout-index", "--force", "-z", "--stdin", input=listed)


def _remove(top: Path, paths: Iterable[str]) -> None:
    for path in (top / name for name in paths):
        if not is_direct(path) or not os.path.lexists(path):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
        with suppress(OSError):  # it stops at the first that holds something, such as `.git`
            os.removedirs(path.parent)


def _write(top: Path, files: Mapping[str, Version | None]) -> list[str]:
    """Returns the names that could not be written."""
    _remove(top, files)
    stuck = []
    for name, version in files.items():
        path = top / name
        if version is None:
            continue
        if not is_direct(path):
            stuck.append(name)
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if version.kind == "link":
                path.symlink_to(os.fsdecode(version.data))
            else:
                path.write_bytes(version.data)
                path.chmod(0o755 if version.kind == "executable" else 0o644)
        except OSError:
            stuck.append(name)
    return stuck
