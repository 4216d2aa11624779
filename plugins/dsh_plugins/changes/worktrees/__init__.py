"""Provides `Worktrees`. The code that does the work is loaded at first use."""

from dsh_acp.kernel import Context
from dsh_acp.lib.lazy import Lazy
from dsh_acp.seams.config import Home
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Worktrees

# `Changes` and `Boundary` are looked up at the moment of use, since a move restarts them.
needs = (Home, Session)
provides = (Worktrees,)


def apply(ctx: Context) -> None:
    def load() -> Worktrees:
        from dsh_plugins.changes.worktrees.service import LocalWorktrees

        return LocalWorktrees(ctx)

    ctx.provide(Worktrees, Lazy(load))
