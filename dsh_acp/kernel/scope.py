"""A set of plugins that see each other's services, and those of the scopes around them.

The rule it keeps: once `load` returns, exactly the plugins whose needs are met are running, each
with the services that it started with. Of several providers of one service, the last row wins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup

from dsh_acp.kernel.context import Context, Hook, Key
from dsh_acp.kernel.errors import ConfigError
from dsh_acp.kernel.layers import Row
from dsh_acp.kernel.mount import Mount
from dsh_acp.kernel.points import Point

T = TypeVar("T")


class Closing:
    """Emitted in a scope before its plugins stop, so that no work goes on with half of them."""


class Scope:
    def __init__(self, tasks: TaskGroup, parent: Scope | None = None) -> None:
        self.tasks = tasks
        self.parent = parent
        self.children: list[Scope] = []
        self.mounts: dict[str, Mount] = {}
        self.providers: defaultdict[Key[Any], list[Context]] = defaultdict(list)
        self.hooks: defaultdict[type, list[Hook]] = defaultdict(list)
        self._in_order: dict[type, tuple[Hook, ...]] = {}
        self._chains: dict[type, tuple[Hook, ...]] = {}
        self.owner = Context(self, "owner", rank=-1)
        """For whoever made the scope. What it registers outlasts every row."""
        self._changing = anyio.Lock(fast_acquire=True)

    def child(self) -> Scope:
        self.children.append(Scope(self.tasks, self))
        return self.children[-1]

    def family(self) -> Iterator[Scope]:
        """The scopes inside this one, innermost first, and then itself."""
        for child in list(self.children):
            yield from child.family()
        yield self

    def __getitem__(self, key: Key[T]) -> T:
        return self.owner[key]

    def get(self, key: Key[T], below: int | None = None) -> T | None:
        provider = self.provider(key, below)
        return provider.services[key] if provider else None

    def provider(self, key: Key[Any], below: int | None = None) -> Context | None:
        candidates = [ctx for ctx in self.providers[key] if below is None or ctx.rank < below]
        if candidates:
            return max(candidates, key=lambda ctx: ctx.rank)
        return self.parent.provider(key) if self.parent else None

    def add_hook(self, kind: type, hook: Hook) -> None:
        self.hooks[kind].append(hook)
        self._forget_the_order(kind)

    def remove_hook(self, kind: type, hook: Hook) -> None:
        self.hooks[kind].remove(hook)
        self._forget_the_order(kind)

    def hooks_for(self, kind: type) -> tuple[Hook, ...]:
        """The hooks of the scopes around this one, and then its own, in the order of their rows."""
        if kind not in self._in_order:
            outer = self.parent.hooks_for(kind) if self.parent else ()
            own = sorted(self.hooks[kind], key=lambda hook: hook.ctx.rank)
            self._in_order[kind] = (*outer, *own)
        return self._in_order[kind]

    def middleware_for(self, point: type[Point[Any]]) -> tuple[Hook, ...]:
        """The point's middleware, from the outermost to the innermost."""

        def place(hook: Hook) -> float:
            if hook.position is not None:
                return hook.position
            is_row = hook.ctx.scope is self and hook.ctx.rank != self.owner.rank
            return point.stages.index("rows" if is_row else "outer")

        if point not in self._chains:
            wrapping = (hook for hook in self.hooks_for(point) if hook.wraps)
            self._chains[point] = tuple(sorted(wrapping, key=place))
        return self._chains[point]

    def problems(self) -> list[str]:
        """What is wrong in this scope and those around it: the causes, not the consequences."""
        mounts = sorted(self.mounts.values(), key=lambda mount: mount.state == "waiting")
        outer = self.parent.problems() if self.parent else []
        return outer + [mount.problem for mount in mounts if mount.problem and not mount.is_held_up]

    def describe(self, only: Callable[[Row], bool] = lambda _: True) -> str:
        """The rows in this scope and those around it, a line each."""
        lines = self.parent.describe(only).splitlines() if self.parent else []
        for mount in (mount for mount in self.mounts.values() if only(mount.row)):
            provides = ", ".join(key.__name__ for key in (mount.ctx.services if mount.ctx else ()))
            detail = mount.problem or (provides and f"provides {provides}")
            lines.append(f"{mount.row.id:20} {mount.state:8} {detail}".rstrip())
        return "\n".join(lines)

    def middleware(self) -> dict[str, list[str]]:
        """The rows that wrap each point, from the outermost to the innermost."""
        kinds = [*self.hooks, *(self.parent.hooks if self.parent else ())]
        chains = {kind: self.middleware_for(kind) for kind in kinds if issubclass(kind, Point)}
        return {
            point.__name__: [hook.ctx.name for hook in hooks]
            for point, hooks in chains.items()
            if hooks
        }

    def missing(self, key: Key[Any]) -> ConfigError:
        headline = f"No running plugin provides {key.__name__}. Is its row switched off?"
        return ConfigError("\n".join([headline, *self.problems()]))

    def check_required(self) -> None:
        if any(mount.row.required and not mount.ctx for mount in self.mounts.values()):
            raise ConfigError("\n".join(self.problems()))

    async def load(self, rows: Iterable[Row]) -> None:
        """Make these the scope's rows. Only what changed, and what depends on that, restarts.

        A row whose new version is broken keeps its old one, and reports the error.
        """
        async with self._changing:
            before = self.mounts
            await self._become({row.id: self._mount(row) for row in rows if row.enabled})
            errors = {
                id: mount.error
                for id, mount in self.mounts.items()
                if mount.error and not mount.ctx and id in before and not before[id].error
                if before[id] is not mount
            }
            if errors:
                await self._become(self.mounts | {id: before[id] for id in errors})
                for id, error in errors.items():
                    before[id].error = error

    async def loaded(self) -> None:
        """Wait for a `load` that is under way."""
        async with self._changing:
            pass

    async def close(self) -> None:
        for scope in self.family():
            scope.owner.emit(Closing())
        with anyio.CancelScope(shield=True):
            for child in list(self.children):
                await child.close()
            await self.load([])
            await self.owner.close()
        if self.parent and self in self.parent.children:
            self.parent.children.remove(self)

    def _forget_the_order(self, kind: type) -> None:
        self._in_order.pop(kind, None)
        self._chains.pop(kind, None)
        for child in self.children:
            child._forget_the_order(kind)

    def _mount(self, row: Row) -> Mount:
        new, old = Mount(self, row), self.mounts.get(row.id)
        if old is None:
            return new
        if old.ctx:
            old.error = new.error
        if new.error:
            return old if old.ctx else new
        if old.is_like(new) and not old.error:
            old.row = row
            return old
        return new

    async def _become(self, mounts: dict[str, Mount]) -> None:
        with anyio.CancelScope(shield=True):
            for id, mount in reversed(self.mounts.items()):
                if mounts.get(id) is not mount:
                    await mount.stop()
            self.mounts = mounts
            for rank, mount in enumerate(mounts.values()):
                mount.rank = rank
                if mount.ctx:
                    mount.ctx.rank = rank
            for kind in self.hooks:
                self._forget_the_order(kind)
            await self._settle()

    async def _settle(self) -> None:
        for mount in self._providers_first():
            if mount.cycle or mount.started_with != mount.providers():
                await mount.stop()
            broken = mount.cycle or mount.error
            if not mount.ctx and not broken and not mount.unmet_needs():
                await mount.start()
        for child in list(self.children):
            await child._settle()

    def _providers_first(self) -> list[Mount]:
        """The mounts in an order in which one pass settles them. Marks those on a cycle."""
        providers = [mount for mount in self.mounts.values() if mount.plugin.provides]
        graph = {m: [p for p in providers if m.depends_on(p)] for m in self.mounts.values()}
        for mount in graph:
            mount.cycle = []
        while True:
            try:
                return list(TopologicalSorter(graph).static_order())
            except CycleError as error:
                for mount in error.args[1]:
                    mount.cycle = [member.row.id for member in reversed(error.args[1])]
                    graph[mount] = []
