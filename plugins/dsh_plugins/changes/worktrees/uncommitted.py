"""Finds the files of a checkout that differ from its commit, and keeps a copy of each."""

import os
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib import git
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import UNKNOWN, Change, Changes
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import WorkspaceNoted
from dsh_plugins.changes.worktrees.checkout import head_of, output
from dsh_plugins.changes.worktrees.copying import outside_caches

MAX_FILES = 2000
MAX_BYTES = 50 * 2**20
"""Of all copies together. The largest files go without."""


def uncommitted(top: Path) -> list[str]:
    """The paths that `git status` lists, less caches. An inner repository's ends in a slash."""
    # To compare a file, git would pass it through its filter, which is a program.
    keys = git.run(top, "config", "--null", "--name-only", "--get-regexp", r"^filter\.").stdout
    names = os.fsdecode(keys).split("\0")[:-1]
    env = {"GIT_CONFIG_COUNT": str(len(names))}
    for index, name in enumerate(names):
        env |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": ""}
    needs_2_31 = "--config-env=dsh.settings=GIT_CONFIG_COUNT"  # an older git ignores those
    options = "--porcelain", "-z", "--untracked-files=all", "--no-renames"
    status = output(top, needs_2_31, "status", *options, "--ignore-submodules=all", env=env)
    entries = os.fsdecode(status).split("\0")[:-1]
    tracked = [entry[3:] for entry in entries if not entry.startswith("??")]
    untracked = (entry[3:] for entry in entries if entry.startswith("??"))
    return list(dict.fromkeys([*tracked, *outside_caches(top, untracked, tracked)[0]]))


async def noted(ctx: Context) -> WorkspaceNoted | None:
    if (top := git.checkout_of(ctx[Session].cwd.resolve())) is None:
        return None
    commit = await run_sync(head_of, top, abandon_on_cancel=True)
    if Path.home().resolve().is_relative_to(top):  # a whole home folder is never copied
        return WorkspaceNoted(commit)
    names = await run_sync(uncommitted, top, abandon_on_cancel=True)
    if len(names) > MAX_FILES:
        return WorkspaceNoted(commit)
    if not names:
        return WorkspaceNoted(commit, "")
    secret = ctx[Boundary].secret
    paths = [top / name for name in names if not any(map((top / name).is_relative_to, secret))]
    states = await ctx[Changes].capture(await run_sync(_within_budget, paths), keep=True)
    files = [Change(name, states.get(str(top / name), UNKNOWN), UNKNOWN) for name in names]
    return WorkspaceNoted(commit, ctx[Changes].save(files))


def _within_budget(paths: list[Path]) -> list[str]:
    sizes = dict.fromkeys(paths, 0)
    for path in paths:
        with suppress(OSError):
            sizes[path] = path.lstat().st_size
    chosen, total = [], 0
    for path in sorted(paths, key=sizes.__getitem__):
        total += sizes[path]
        if total <= MAX_BYTES:
            chosen.append(str(path))
    return chosen
