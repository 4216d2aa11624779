"""The route to an E2B sandbox, which is made at first use and deleted with the session."""

import logging
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.events import Notice, Reminder
from dsh_acp.seams.session import Session
from dsh_plugins.remote.targets.routes import SHELL, Pipes, Route

if TYPE_CHECKING:
    from e2b import AsyncCommandHandle, AsyncSandbox

log = logging.getLogger(__name__)

LEASE_SECONDS = 600
"""Renewed while we live, so that a sandbox whose agent was killed does not last."""
EXPIRED = "The E2B sandbox has expired. A new one lacks the changes that were not brought back."

# The SDK gives output only as text, so each byte crosses as the character with its number.
_AS_TEXT = "LC_ALL=C perl -CO -e '$| = 1; print while sysread STDIN, $_, 65536'"
_COMMAND = f"{{ {shlex.join(SHELL)} 2>&1 >&3 3>&- | {_AS_TEXT} >&2 3>&-; }} 3>&1 | {_AS_TEXT}"
_PARCEL = "/tmp/dsh-parcel"


class E2b(Route):
    def __init__(
        self,
        ctx: Context,
        template: str,
        upload: Callable[[], Awaitable[tuple[tuple[str, ...], bytes]]] | None,
    ) -> None:
        self._ctx, self._template, self._upload = ctx, template, upload
        self._sandbox: AsyncSandbox | None = None
        self.description = f"E2B template {template}"
        ctx.effect(self._delete)

    @asynccontextmanager
    async def first_shell(self) -> AsyncIterator[Pipes]:
        if self._sandbox and not await self._sandbox.is_running():
            self._sandbox = None
            self._ctx[Session].append(Notice(EXPIRED, "warning"))
            self._ctx[Session].append(Reminder("target", EXPIRED))
        if self._sandbox is None:
            await self._create()
        async with self.shell() as pipes:
            yield pipes

    @asynccontextmanager
    async def shell(self) -> AsyncIterator[Pipes]:
        assert self._sandbox
        to_stdout, stdout = anyio.create_memory_object_stream[bytes](64)
        to_stderr, stderr = anyio.create_memory_object_stream[bytes](64)
        with _as_os_errors():
            handle = await self._sandbox.commands.run(
                _COMMAND,
                background=True,
                stdin=True,
                timeout=0,
                retain_output=False,
                on_stdout=lambda text: to_stdout.send(text.encode("latin-1", "replace")),
                on_stderr=lambda text: to_stderr.send(text.encode("latin-1", "replace")),
            )

        async def close_at_the_end() -> None:
            with to_stdout, to_stderr, suppress(Exception):  # the far end reports a status itself
                await handle.wait()

        self._ctx.spawn(close_at_the_end)
        stdin = _Input(handle)
        with stdout, stderr:
            try:
                yield Pipes(stdin, *map(BufferedByteReceiveStream, (stdout, stderr)))
            finally:
                with anyio.move_on_after(2, shield=True):
                    await stdin.aclose()
                    await handle.disconnect()

    async def _create(self) -> None:
        try:
            sandboxes = await anyio.to_thread.run_sync(_import_sandbox)
        except ImportError:
            install = "pipx install --force '.[e2b]' (or pip install '.[e2b]')"
            raise Failure(f"E2B needs its extra. In a clone, run: {install}") from None
        uploading = await self._upload() if self._upload else None
        with anyio.CancelScope(shield=True):  # or one could be made that we never learn of
            sandbox = await sandboxes.create(self._template, timeout=LEASE_SECONDS)
        self._sandbox = sandbox
        try:
            if uploading:
                await sandbox.files.write(_PARCEL, uploading[1])
                await sandbox.commands.run(f"{shlex.join(uploading[0])} <{_PARCEL}", timeout=0)
        except BaseException:
            await self._delete()
            raise
        self._ctx.spawn(self._renew, sandbox)

    async def _renew(self, sandbox: "AsyncSandbox") -> None:
        while self._sandbox is sandbox:
            try:
                await anyio.sleep(LEASE_SECONDS / 10)
                await sandbox.set_timeout(LEASE_SECONDS)
            except Exception as error:
                log.warning("the sandbox's lease was not renewed: %s", error)

    async def _delete(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            with anyio.move_on_after(10, shield=True):
                await sandbox.kill()


class _Input(ByteSendStream):
    def __init__(self, handle: "AsyncCommandHandle[Any]") -> None:
        self._handle = handle

    async def send(self, item: bytes) -> None:
        try:
            await self._handle.send_stdin(item)
        except Exception as error:
            raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        with suppress(Exception):  # it may have ended already
            await self._handle.close_stdin()


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ConnectionError(f"E2B says: {error}") from error


def _import_sandbox() -> "type[AsyncSandbox]":
    """Import E2B's SDK. Call this in a thread, as it takes seconds."""
    from e2b import AsyncSandbox

    return AsyncSandbox
