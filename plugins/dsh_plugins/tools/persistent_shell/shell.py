"""A shell that is fed commands on its input, and marks the end of each in its output."""

import os
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import Process

from dsh_acp.kernel import Context
from dsh_acp.lib.streams import split_at
from dsh_acp.seams.processes import UNATTENDED, Launch, Processes, shell_setup, variables


class Shell:
    def __init__(self, ctx: Context, folder: Path) -> None:
        self._ctx, self._home = ctx, folder
        self.folder = folder
        self._process: Process | None = None
        self._dismissed = anyio.Event()
        self._busy = False
        self._mark = os.urandom(8).hex()

    def retire(self) -> None:
        """End the shell once it is idle. The next command starts another."""
        self._process = None
        if not self._busy:
            self._dismissed.set()

    async def run(self, command: str, show: Callable[[bytes], Awaitable[None]]) -> tuple[int, bool]:
        """The command's status, and whether the shell is still there."""
        if self._process is None or self._process.returncode is not None:
            await self._start()
        process, self._busy, status = self._process, True, None
        assert process and process.stdin
        # The mark goes to a copy of the output, which a command's own `exec >file` leaves alone.
        mark = f"printf '\\0%s %d %s\\0' {self._mark} $? \"$PWD\" >&9"
        try:
            with suppress(anyio.BrokenResourceError):
                line = f"eval {shlex.quote(command)} </dev/null 9>&-\n{mark}\n"
                await process.stdin.send(line.encode(errors="replace"))
            status = await self._read_to_mark(process, show)
            return (await process.wait(), False) if status is None else (status, True)
        finally:
            self._busy = False
            if status is None or self._process is None:
                self.retire()

    async def _start(self) -> None:
        self._dismissed.set()
        setup, for_setup = shell_setup(self._ctx)
        env = variables(self._ctx) | UNATTENDED | for_setup
        launch = Launch(("bash",), self._home, env=env, stdin=True, merge_stderr=True)
        started, dismissed = anyio.Event(), anyio.Event()
        self._dismissed, failure = dismissed, list[Exception]()

        async def keep() -> None:
            try:
                async with self._ctx[Processes].spawn(launch) as self._process:
                    started.set()
                    await dismissed.wait()
            except Exception as error:
                failure.append(error)
                started.set()

        self._ctx.spawn(keep)
        with anyio.CancelScope(shield=True):
            await started.wait()
            if failure:
                raise failure[0]
            assert self._process and self._process.stdin
            opening = f"exec 9>&1; {setup}cd {shlex.quote(str(self.folder))}\n"
            await self._process.stdin.send(os.fsencode(opening))

    async def _read_to_mark(
        self, process: Process, show: Callable[[bytes], Awaitable[None]]
    ) -> int | None:
        assert process.stdout
        opening, held = f"\0{self._mark} ".encode(), b""
        async for data in process.stdout:
            output, held = split_at(held + data, opening)
            rest = held[len(opening) :]
            await show(output)
            if b"\0" in rest:
                status, _, folder = rest.partition(b"\0")[0].partition(b" ")
                self.folder = Path(os.fsdecode(folder))
                return int(status)
        return None
