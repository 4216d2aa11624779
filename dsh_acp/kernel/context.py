"""A plugin's handle on the program.

Everything a plugin registers goes through its context, which remembers how to undo it. That is
why stopping a plugin leaves nothing behind.
"""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import anyio

from dsh_acp.kernel.errors import Failure
from dsh_acp.kernel.points import Point, Question, position

if TYPE_CHECKING:
    from dsh_acp.kernel.plugin import Plugin
    from dsh_acp.kernel.scope import Scope

T = TypeVar("T")
R = TypeVar("R")
P = TypeVar("P", bound="Point[Any]")

# A service is named by its class. Type checkers refuse a Protocol as `type[T]`, but not as this.
Key = Callable[..., T]
Next = Callable[[], Awaitable[R]]
Listener = Callable[[T], object]
Middleware = Callable[[P, Next[Any]], Awaitable[Any]]

log = logging.getLogger(__name__)


class Hook(NamedTuple):
    """A listener, or middleware, with the context that registered it."""

    ctx: Context
    function: Any
    wraps: bool = False
    position: float | None = None


class Context:
    def __init__(self, scope: Scope, name: str, rank: int, plugin: Plugin | None = None) -> None:
        self.scope = scope
        self.name = name
        self.rank = rank
        """The row's place in its scope, which orders whatever the plugin registers."""
        self.services: dict[Key[Any], Any] = {}
        self._plugin = plugin  # None for a scope's owner, which declares nothing
        self._provides = plugin.provides if plugin else ()
        self._undos: dict[object, Callable[[], object]] = {}

    def __getitem__(self, key: Key[T]) -> T:
        plugin = self._plugin
        if plugin and key not in (*plugin.needs, *plugin.wants, *plugin.provides):
            raise Failure(f"Add {key.__name__} to `needs` in the plugin `{self.name}`.")
        service = self.get(key)
        if service is None:
            raise self.scope.missing(key)
        return service

    def get(self, key: Key[T]) -> T | None:
        """The service, if there is one. A plugin that provides it too gets the one it wraps."""
        return self.scope.get(key, below=self.rank if key in self._provides else None)

    def provide(self, key: Key[object], service: object) -> None:
        if self._plugin and key not in self._provides:
            raise TypeError(f"add {key.__name__} to the plugin's `provides`")
        self.services[key] = service
        self.scope.providers[key].append(self)
        self.effect(lambda: self.scope.providers[key].remove(self))

    def effect(self, undo: Callable[[], object]) -> None:
        """Call `undo`, and await it if need be, when the plugin stops."""
        self._undos[object()] = undo

    def on(self, event: type[T]) -> Callable[[Listener[T]], Listener[T]]:
        """Decorate a listener for events or questions of exactly this type.

        It hears those of this scope, and of the scopes inside it.
        """
        if not isinstance(event, type):
            raise Failure("give `on` the class of an event, as in `@ctx.on(TurnEnded)`.")
        return partial(self._listen, event)

    def emit(self, event: object) -> None:
        """Tell all listeners. One that raises is logged, and the others still hear the event."""
        for hook in self.scope.hooks_for(type(event)):
            try:
                hook.function(event)
            except Exception:
                log.exception("a listener of plugin %s failed", hook.ctx.name)

    async def collect(self, question: Question[R]) -> R:
        """Ask all listeners. If one raises, so does this: its answer may have been a refusal."""

        async def ask() -> R:
            hooks = self.scope.hooks_for(type(question))
            answers = [await _answer(hook, question) for hook in hooks if not hook.wraps]
            return question.combine([answer for answer in answers if answer is not None])

        return await self.run(question, ask)

    def collect_nowait(self, question: Question[R]) -> R:
        """`collect` for a caller that is not async. It raises if a plugin would have to wait."""
        with closing(self.collect(question)) as collecting:
            try:
                collecting.send(None)
            except StopIteration as done:
                return cast(R, done.value)
        raise Failure(f"A plugin must answer `{type(question).__name__}` without an `await`.")

    def wrap(
        self, point: type[P], *, at: str = "", before: str = "", after: str = ""
    ) -> Callable[[Middleware[P]], Middleware[P]]:
        """Decorate middleware, `async (point, next)`, and place it among the point's `stages`.

        `before` is outside that stage, and `after` is inside it. At the same position, the
        middleware of earlier rows wraps that of later rows.
        """
        if not isinstance(point, type) or not issubclass(point, Point):
            raise Failure("`wrap` takes a point, such as `Execute`. For an event, use `on`.")
        return partial(self._wrap, point, position(point, at, before, after))

    async def run(self, point: Point[R], step: Next[R]) -> R:
        """Carry out `step` inside all the middleware for `point`."""
        for hook in reversed(self.scope.middleware_for(type(point))):
            step = partial(hook.function, point, step)
        return await step()

    def spawn(self, work: Callable[..., Awaitable[object]], *arguments: object) -> None:
        """Run `work` in the background, until it returns or the plugin stops."""
        lifetime, finished = anyio.CancelScope(), anyio.Event()

        async def task() -> None:
            try:
                with lifetime:
                    await work(*arguments)
            except Exception:
                log.exception("a task of plugin %s failed", self.name)
            finally:
                self._undos.pop(finished, None)
                finished.set()

        async def stop() -> None:
            lifetime.cancel()
            await finished.wait()

        self._undos[finished] = stop
        self.scope.tasks.start_soon(task, name=self.name)

    def branch(self, scope: Scope | None = None) -> Context:
        """A context of this row that can be closed by itself, in this or a nested `scope`."""
        return Context(scope or self.scope, self.name, self.rank, self._plugin)

    async def close(self) -> None:
        """Undo everything, newest first."""
        with anyio.CancelScope(shield=True):
            while self._undos:
                _, undo = self._undos.popitem()
                try:
                    result = undo()
                    if inspect.isawaitable(result):
                        await result
                except Exception:
                    log.exception("plugin %s failed to clean up", self.name)

    def _listen(self, event: type, listener: T) -> T:
        if not issubclass(event, Question):
            if issubclass(event, Point):
                raise Failure(f"`{event.__name__}` is a point, so use `wrap` and not `on`.")
            if inspect.iscoroutinefunction(listener):
                raise Failure("a listener cannot be async. Start async work with `ctx.spawn`.")
        self._hook(event, Hook(self, listener))
        return listener

    def _wrap(self, point: type, place: float | None, middleware: Middleware[P]) -> Middleware[P]:
        function = middleware
        # The checks slow every step, so only plugins loaded from a `.py` path get them.
        if "__source__" in getattr(middleware, "__globals__", ()):
            from dsh_acp.kernel.mistakes import checked

            function = checked(self.name, point, middleware)
        self._hook(point, Hook(self, function, wraps=True, position=place))
        return middleware

    def _hook(self, kind: type, hook: Hook) -> None:
        self.scope.add_hook(kind, hook)
        self.effect(partial(self.scope.remove_hook, kind, hook))


async def _answer(hook: Hook, question: Question[Any]) -> object:
    try:
        answer = hook.function(question)
        return await answer if inspect.isawaitable(answer) else answer
    except Exception as error:
        who = f"The plugin `{hook.ctx.name}` could not answer `{type(question).__name__}`"
        raise Failure(f"{who}: {Failure.of(error)}") from error
