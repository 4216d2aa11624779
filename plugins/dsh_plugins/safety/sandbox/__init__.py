"""Wraps `Processes`, so that a program reaches only what the mode and its launch allow."""

from contextlib import AbstractAsyncContextManager
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from anyio.abc import Process

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import OptionSet
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Execute, Result

if TYPE_CHECKING:
    from dsh_plugins.safety.sandbox.confined import Confined

needs = (Boundary, Home, Options, Processes, Session)
provides = (Processes,)


class Sandbox(Table, frozen=True):
    provider: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"
    writable: tuple[str, ...] = ()
    network: bool = False


class Settings(Table, frozen=True):
    sandbox: Sandbox = Sandbox()


class Deferred(Processes):
    """Loads the sandbox itself at the first program that needs it."""

    def __init__(self, ctx: Context, settings: Sandbox) -> None:
        self._ctx, self._settings = ctx, settings
        self.loaded: Confined | None = None

    def load(self) -> "Confined":
        if self.loaded is None:
            self.loaded = import_module(".confined", __name__).Confined(self._ctx, self._settings)
        return self.loaded

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[Process]:
        confined = launch.reach in ("sandbox", "network")
        return (self.load() if confined else self._ctx[Processes]).spawn(launch)

    async def confinement(self) -> Confinement:
        return await self.load().confinement()


def apply(ctx: Context, settings: Settings) -> None:
    sandbox = Deferred(ctx, settings.sandbox)
    ctx.provide(Processes, sandbox)
    for name in settings.sandbox.writable:
        ctx[Boundary].allow_writing(ctx, ctx[Session].path(name))

    @ctx.on(OptionSet)
    def follow_the_mode(event: OptionSet) -> None:
        if event.id == "mode" and sandbox.loaded:
            sandbox.loaded.end_those_beyond(event.value)

    @ctx.wrap(Execute)
    async def watch(point: Execute, next: Next[Result]) -> Result:
        command = point.intent.command
        if command is None:
            return await next()
        return await sandbox.load().watch(command, next)
