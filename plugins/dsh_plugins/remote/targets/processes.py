"""Programs on a target. Each has a shell of its own, and the persistent one ends its tree."""

import errno
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_acp.kernel import Context
from dsh_acp.lib.streams import Tail, split_at
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_plugins.remote.targets.connection import SILENT_SECONDS, TargetShell, new_mark, opening
from dsh_plugins.remote.targets.routes import Pipes

ENDING_SECONDS = 2
_MAX_GREETING = 2**20


class RemoteProcesses(Processes):
    def __init__(self, ctx: Context, connection: TargetShell) -> None:
        self._ctx, self._connection = ctx, connection

    async def confinement(self) -> Confinement:
        where = f"{code(self._connection.name)} ({code(self._connection.route.description)})"
        limits = (
            "In any mode, it can change and reach all that your account there can. "
            "What it changes there cannot be undone."
        )
        return Confinement("none", f"Runs on the target {where}, with no sandbox. {limits}")

    @asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[Process]:
        await self._connection.ready()
        async with self._connection.route.shell() as shell:
            process = RemoteProcess(self._connection, shell, launch)
            self._ctx.spawn(process.follow)
            try:
                await process.start()
                yield process
            finally:
                await process.aclose()


class RemoteProcess(Process):
    def __init__(self, connection: TargetShell, shell: Pipes, launch: Launch) -> None:
        self._connection, self._shell, self._launch = connection, shell, launch
        self._mark, self._pid = new_mark(), 0
        self._status: int | None = None
        self._ended, self._following = anyio.Event(), anyio.CancelScope()
        self._tail = Tail()
        self._stdout = BufferedByteReceiveStream(shell.stdout)
        self._errors, errors = anyio.create_memory_object_stream[bytes](64)
        self._stderr = BufferedByteReceiveStream(errors)

    async def start(self) -> None:
        launch, mark = self._launch, self._mark
        redirections = "" if launch.stdin else "</dev/null "
        if launch.merge_stderr:
            redirections += "2>&1"
        env = (f"{name}={value}" for name, value in launch.env.items())
        words = (self._connection.tag, mark, launch.cwd, redirections, *env, "--", *launch.argv)
        try:
            with anyio.fail_after(SILENT_SECONDS):
                await self._shell.stdin.send(opening("launch", *words))
                # A login script may have printed something first.
                await self._stdout.receive_until(f"{mark} ".encode(), _MAX_GREETING)
                outcome = (await self._stdout.receive_until(b"\n", 100)).decode()
        except (anyio.IncompleteRead, anyio.BrokenResourceError, ConnectionError, TimeoutError):
            with anyio.move_on_after(ENDING_SECONDS):
                await self._ended.wait()
            raise self._lost() from None
        if not outcome.isdecimal():
            missing = launch.cwd if outcome == "folder" else launch.argv[0]
            reason = f"No such {outcome} on the target `{self._connection.name}`"
            raise FileNotFoundError(errno.ENOENT, reason, str(missing))
        self._pid = int(outcome)
        self._connection.tell("watch", self._pid)

    async def follow(self) -> None:
        """Pass on the errors, up to the mark that brings the status."""
        mark, held = self._mark.encode(), b""
        try:
            with self._following, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                async for data in self._shell.stderr:
                    said, held = split_at(held + data, mark)
                    status = held[len(mark) :]
                    self._tail.add(said)
                    if said and not self._launch.merge_stderr:
                        await self._errors.send(said)
                    if len(status) >= 3:
                        self._status = int(status[:3])
                        break
        finally:
            self._errors.close()
            self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        if self._status is None:
            raise self._lost()
        return self._status

    async def aclose(self) -> None:
        self._following.cancel()
        with anyio.move_on_after(ENDING_SECONDS, shield=True):
            await self._stderr.aclose()
            if self._status is None:
                await self._end().wait()
            else:
                self._connection.tell("forget", self._pid)

    def kill(self) -> None:
        self._end()

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def send_signal(self, signal: signal.Signals) -> None:
        if self.returncode is None:
            self._connection.tell("kill", "-s", signal.name.removeprefix("SIG"), self._pid)

    @property
    def pid(self) -> int:
        return self._pid

    @property
    def returncode(self) -> int | None:
        return 255 if self._status is None and self._ended.is_set() else self._status

    @property
    def stdin(self) -> ByteSendStream | None:
        return self._shell.stdin if self._launch.stdin else None

    @property
    def stdout(self) -> ByteReceiveStream:
        return self._stdout

    @property
    def stderr(self) -> ByteReceiveStream | None:
        return None if self._launch.merge_stderr else self._stderr

    def _end(self) -> anyio.Event:
        variable = f"{self._connection.tag}={self._mark}"
        group = [self._pid] if self._pid and self._status is None else []
        return self._connection.tell("end", variable, *group)

    def _lost(self) -> OSError:
        return self._connection.lost(self._tail.text)
