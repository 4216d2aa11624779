"""Provides `Worktrees`. The code that does the work is loaded at first use."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from dsh_acp.kernel import Context
from dsh_acp.seams.config import Home
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Worktrees

if TYPE_CHECKING:
    from dsh_plugins.changes.worktrees.service import LocalWorktrees

# `Changes` and `Boundary` are looked up at the moment of use, since a move restarts them.
needs = (Home, Session)
provides = (Worktrees,)


class LoadedLater:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    @cached_property
    def _service(self) -> "LocalWorktrees":
        from dsh_plugins.changes.worktrees.service import LocalWorktrees

        return LocalWorktrees(self._ctx)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)


def apply(ctx: Context) -> None:
    ctx.provide(Worktrees, LoadedLater(ctx))
