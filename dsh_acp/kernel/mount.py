"""One row's place in a scope: its plugin, and whether that is running."""

from __future__ import annotations

import inspect
import logging
from typing import TYPE_CHECKING, Any, Literal

from dsh_acp.kernel.context import Context, Key
from dsh_acp.kernel.errors import ConfigError, Failure
from dsh_acp.kernel.layers import Row
from dsh_acp.kernel.plugin import Plugin
from dsh_acp.kernel.settings import Table

if TYPE_CHECKING:
    from dsh_acp.kernel.scope import Scope

log = logging.getLogger(__name__)

_NOTHING = Plugin(apply=lambda ctx: None)


class Mount:
    def __init__(self, scope: Scope, row: Row) -> None:
        self.scope = scope
        self.row = row
        self.rank = 0
        self.plugin, self.settings = _NOTHING, Table()
        self.error: str | None = None
        self.cycle: list[str] = []
        self.ctx: Context | None = None
        self.started_with: list[Context | None] = []
        try:
            self.plugin = Plugin.load(row)
            self.settings = self.plugin.settings(row)
        except ConfigError as error:
            self.error = str(error)

    @property
    def state(self) -> Literal["running", "waiting", "failed"]:
        return "running" if self.ctx else "failed" if self.error or self.cycle else "waiting"

    @property
    def problem(self) -> str | None:
        """Why the plugin is not running, or why a newer version of it is not."""
        if self.error or self.ctx:
            return self.error
        if self.cycle:
            return self.row.describe(f"its needs form a cycle: {' → '.join(self.cycle)}.")
        names = ", ".join(key.__name__ for key in self.unmet_needs())
        return self.row.describe(f"waiting for {names}, which no running plugin provides.")

    @property
    def is_held_up(self) -> bool:
        """Whether this row only waits for other rows, which have a problem of their own."""
        idle = [m for m in self.scope.mounts.values() if not m.ctx and self.depends_on(m)]
        coming = {key for mount in idle for key in mount.plugin.provides}
        return self.state == "waiting" and coming.issuperset(self.unmet_needs())

    def is_like(self, other: Mount) -> bool:
        return (self.plugin, self.settings) == (other.plugin, other.settings)

    def depends_on(self, other: Mount) -> bool:
        for key in other.plugin.provides:
            is_used = key in self.plugin.needs or key in self.plugin.wants
            if is_used and (key not in self.plugin.provides or other.rank < self.rank):
                return True
        return False

    def unmet_needs(self) -> list[Key[Any]]:
        return [key for key in self.plugin.needs if self._provider(key) is None]

    def providers(self) -> list[Context | None]:
        return [self._provider(key) for key in (*self.plugin.needs, *self.plugin.wants)]

    async def start(self) -> None:
        ctx = Context(self.scope, self.row.id, self.rank, self.plugin)
        self.started_with = self.providers()
        arguments = (ctx, self.settings) if self.plugin.Settings else (ctx,)
        try:
            self.plugin.apply(*arguments)
        except (Exception, SystemExit) as error:
            failure = _wrong_parameters(self.plugin, arguments) or Failure.of(error)
            # Its settings are the likely cause, so name the last layer that touched the row.
            self.error = self.row.describe(f"failed to start: {failure}", key="")
            log.error(self.error, exc_info=failure.__cause__)
            await ctx.close()
        else:
            self.ctx = ctx

    async def stop(self) -> None:
        """Stop the plugin, after those that use its services."""
        if (ctx := self.ctx) is None:
            return
        self.ctx = None
        if ctx.services:
            for scope in self.scope.family():
                for mount in list(scope.mounts.values()):
                    if ctx in mount.started_with:
                        await mount.stop()
        await ctx.close()
        self.started_with = []

    def _provider(self, key: Key[Any]) -> Context | None:
        return self.scope.provider(key, self.rank if key in self.plugin.provides else None)


def _wrong_parameters(plugin: Plugin, arguments: tuple[object, ...]) -> Failure | None:
    try:
        inspect.signature(plugin.apply).bind(*arguments)
    except TypeError:
        if plugin.Settings:
            return Failure("it has a `Settings` class, so write `def apply(ctx, settings)`.")
        return Failure("it has no `Settings` class, so write `def apply(ctx)`.")
    return None
