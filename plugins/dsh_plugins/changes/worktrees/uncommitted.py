"""Finds the files of a checkout that differ from its commit, and keeps a copy of each."""

from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib import git
from dsh_acp.lib.git_status import status_of
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import UNKNOWN, Change, Changes
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import WorkspaceNoted
from dsh_plugins.changes.worktrees import checkout
from dsh_plugins.changes.worktrees.copying import outside_caches

MAX_FILES = 2000
MAX_BYTES = 50 * 2**20
"""Of all copies together. The largest files go without."""


async def uncommitted(processes: Processes, cwd: Path, top: Path) -> list[str]:
    """The changed and untracked paths, less caches. An inner repository's ends in a slash."""
    changes = (await status_of(processes, cwd)).changes
    tracked = [path for letters, path in changes if letters != "??"]

    def untracked() -> list[str]:
        return outside_caches(top, checkout.names(top, "--others"), tracked)[0]

    return list(dict.fromkeys([*tracked, *await run_sync(untracked, abandon_on_cancel=True)]))


async def noted(ctx: Context) -> WorkspaceNoted | None:
    if (top := git.checkout_of(ctx[Session].cwd.resolve())) is None:
        return None
    is_a_home = Path.home().resolve().is_relative_to(top)  # which is never copied
    names = [] if is_a_home else await uncommitted(ctx[Processes], ctx[Session].cwd, top)
    commit = await run_sync(checkout.head_of, top, abandon_on_cancel=True)
    if is_a_home or len(names) > MAX_FILES:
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
