"""Wraps `Processes`, so that a program reaches only what the mode and its launch allow.

To read it: `confined` starts a program, `planner` says what that may reach, and `bubblewrap`,
`landlock` and `seatbelt` enforce the plan. `private_home` and `environment` make toolchains work
within it, `network` has the ways out, and `advice` tells the model what was stopped.
"""

import sys
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from anyio.abc import Process
from msgspec import Struct

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.lib.mode import mode_of
from dsh_acp.lib.wording import listed
from dsh_acp.seams.boundary import READ_ONLY_MODES, Boundary
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Notice
from dsh_acp.seams.http import Http
from dsh_acp.seams.jobs import FindPorts, Port
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Completed, Confinement, Launch, Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.sandbox import Remark, Temp
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Execute, Result, Tools
from dsh_plugins.safety.sandbox.network.namespace import PrivateNetwork
from dsh_plugins.safety.sandbox.temp import TempFolder

if TYPE_CHECKING:
    from dsh_plugins.safety.sandbox.confined import Confined

needs = (Boundary, Home, Options, Processes, Prompt, Session)
wants = (Http, Tools)
provides = (Processes, PrivateNetwork, Temp)

MAX_NAMED = 10

_ABOUT_FILES = (
    "Commands run in a sandbox if one works here, and share /tmp with your other tools. It blocks "
    "Docker and the user's home, and their `~` is a private one."
)
_NONE_WORKS = "No sandbox works here. Commands run with all of the user's rights, and the network."
_ABOUT_THE_NETWORK = (
    "Installs and fetches work, through a proxy that asks the user about each new host, and "
    "localhost has the servers of your background jobs."
)


class Sandbox(Table, frozen=True):
    provider: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"
    writable: tuple[str, ...] = ()
    network: bool = False


class Settings(Table, frozen=True):
    sandbox: Sandbox = Sandbox()


class _Lend(Struct):
    """Lends the private network to a subagent, so that its commands meet the same servers."""

    network: PrivateNetwork


class Deferred(Processes):
    """Loads the sandbox itself at the first program that needs it."""

    def __init__(
        self, ctx: Context, settings: Sandbox, temp: TempFolder, network: PrivateNetwork
    ) -> None:
        self._ctx, self._settings, self._temp, self._network = ctx, settings, temp, network
        self.loaded: Confined | None = None

    def load(self) -> "Confined":
        if self.loaded is None:
            from dsh_plugins.safety.sandbox.confined import Confined

            self.loaded = Confined(self._ctx, self._settings, self._temp, self._network)
        return self.loaded

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[Process]:
        return self._for(launch).spawn(launch)

    async def run(self, launch: Launch, input: bytes = b"", limit: int = sys.maxsize) -> Completed:
        return await self._for(launch).run(launch, input, limit)

    async def confinement(self) -> Confinement:
        return await self.load().confinement()

    def _for(self, launch: Launch) -> Processes:
        return self.load() if launch.reach in ("sandbox", "network") else self._ctx[Processes]


def watches_folder(ctx: Context) -> Path:
    """Where `review` keeps what it needs after a kill. No command can read it."""
    return ctx[Home].data / "protected"


def apply(ctx: Context, settings: Settings) -> None:
    session = ctx[Session]

    def has_own_tmp() -> bool:
        is_sandboxed = settings.sandbox.provider != "none" and ctx.get(Target) is None
        return is_sandboxed and sys.platform == "linux" and mode_of(ctx) != "full-access"

    def remove_temp() -> None:
        if kept := temp.remove():
            text = "These came from elsewhere, and so were not deleted with the temp folder: "
            session.append(Notice(f"{text}{listed([code(path) for path in kept], MAX_NAMED)}."))

    temp = TempFolder(has_own_tmp, partial(ctx[Boundary].allow_writing, ctx))
    ctx.effect(remove_temp)
    ctx.provide(Temp, temp)
    network = PrivateNetwork(ctx)
    ctx.effect(network.close)
    ctx.provide(PrivateNetwork, network)
    sandbox = Deferred(ctx, settings.sandbox, temp, network)
    ctx.provide(Processes, sandbox)
    for name in settings.sandbox.writable:
        ctx[Boundary].allow_writing(ctx, session.path(name))
    ctx.effect(partial(setattr, session, "relocate", session.relocate))
    session.relocate = temp.meant

    async def rules() -> str | None:
        """Trying the sandbox would hold up the first answer, so that waits for a command."""
        mode = mode_of(ctx)
        if (
            settings.sandbox.provider == "none"
            or ctx.get(Target) is not None
            or mode == "full-access"
        ):
            return None
        if sandbox.loaded and (await sandbox.confinement()).level == "none":
            return _NONE_WORKS
        if settings.sandbox.network or mode in READ_ONLY_MODES:
            return _ABOUT_FILES
        return f"{_ABOUT_FILES} {_ABOUT_THE_NETWORK}"

    ctx[Prompt].fact(ctx, "sandbox", rules)
    ctx.on(ChildOpened)(lambda child: child.ctx.emit(_Lend(network)))
    ctx.on(_Lend)(lambda lent: network.join(lent.network))

    # Outside the policy's last check, since the mode may change while the user decides.
    @ctx.wrap(Execute, before="policy")
    async def ask_about_earlier_commands(point: Execute, next: Next[Result]) -> Result:
        if point.intent.command and ctx.get(Target) is None and mode_of(ctx) != "full-access":
            await sandbox.load().review.ask_about_earlier_commands(point.call, point.intent.command)
        return await next()

    @ctx.wrap(Execute, at="sandbox")
    async def supervise(point: Execute, next: Next[Result]) -> Result:
        if point.intent.command is None or ctx.get(Target) is not None:
            return await next()
        return await sandbox.load().supervise(point.call, point.intent, next)

    @ctx.wrap(Opened)
    async def name_what_was_left(point: Opened, next: Next[None]) -> None:
        await next()
        if not point.new and ctx.get(Target) is None and any(watches_folder(ctx).glob("*/*.json")):
            with suppress(OSError, Failure):  # the disk is full, and the next command tries again
                await sandbox.load().review.take_over()

    @ctx.on(FindPorts)
    def ports(asked: FindPorts) -> list[Port]:
        return sandbox.loaded.ports_of_job(asked.call) if sandbox.loaded else []

    @ctx.on(Remark)
    def remark(point: Remark) -> list[str]:
        return sandbox.loaded.about_job(point) if sandbox.loaded else []

    @ctx.on(Checkup)
    async def prove(_: Checkup) -> list[Finding]:
        from dsh_plugins.safety.sandbox.proof import findings

        return await findings(ctx, sandbox.load())
