"""The one spawner. Each program leads a process group of its own, and the group ends with it."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE, STDOUT

import anyio
from anyio.abc import Process

from dsh_acp.kernel import Context
from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_plugins.system.processes.environment import inherited
from dsh_plugins.system.processes.watchdog import Watchdog

provides = (Processes,)


class LocalProcesses(Processes):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._watchdog = Watchdog()
        ctx.effect(self._watchdog.close)

    async def confinement(self) -> Confinement:
        return Confinement("none", "Runs with no sandbox: it can reach all that you can.")

    @asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[Process]:
        self._watchdog.start()
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                launch.argv,
                cwd=launch.cwd,
                env={**inherited(), "PWD": str(launch.cwd), **launch.env},
                stdin=PIPE if launch.stdin else DEVNULL,
                stderr=STDOUT if launch.merge_stderr else PIPE,
                start_new_session=True,
            )
        self._watchdog.watch(process.pid)
        self._ctx.spawn(self._end_children_on_exit, process)
        try:
            yield process
        finally:
            self._end(process)
            with anyio.CancelScope(shield=True):
                await process.aclose()

    async def _end_children_on_exit(self, process: Process) -> None:
        # A child left behind would also hold the output open, and its reader would wait for ever.
        try:
            await process.wait()
        finally:
            self._end(process)

    def _end(self, process: Process) -> None:
        if process.pid in self._watchdog.groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            self._watchdog.forget(process.pid)


def apply(ctx: Context) -> None:
    ctx.provide(Processes, LocalProcesses(ctx))
