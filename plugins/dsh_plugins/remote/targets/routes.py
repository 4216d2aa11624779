"""The ways to start a shell on a target.

The shell is always the same small one. It reads its work from its input, so no login shell gets
to reinterpret a command, and no variable shows in a list of processes.
"""

import shlex
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from os.path import expanduser
from pathlib import Path
from typing import Protocol

from anyio.abc import ByteReceiveStream, ByteSendStream
from msgspec import Struct

from dsh_acp.seams.processes import Launch, Processes
from dsh_plugins.remote.targets import Address

SHELL = ("sh", "-c", 'IFS= read -r dsh_work && eval "$dsh_work"')
_TIMEOUTS = ("-oConnectTimeout=15", "-oServerAliveInterval=15")


class Pipes(Struct, frozen=True):
    stdin: ByteSendStream
    stdout: ByteReceiveStream
    stderr: ByteReceiveStream


class Route(Protocol):
    description: str

    def shell(self) -> AbstractAsyncContextManager[Pipes]: ...

    def first_shell(self) -> AbstractAsyncContextManager[Pipes]:
        """The shell that opens a connection, and outlasts the others."""
        return self.shell()


class Prefix(Route):
    def __init__(self, local: Processes, prefix: tuple[str, ...]) -> None:
        self._local, self._prefix = local, prefix
        self.description = shlex.join(prefix)

    def shell(self) -> AbstractAsyncContextManager[Pipes]:
        return _start(self._local, *self._prefix, *SHELL)


class Ssh(Route):
    """Joins the user's shared connection if one is up, and otherwise shares one of its own.

    It never starts the user's: that would end with the session, under their other logins.
    """

    def __init__(self, local: Processes, host: str, options: tuple[str, ...]) -> None:
        self._local, self._host, self._options = local, host, options
        self._sharing: tuple[str, ...] = ()
        self.description = f"ssh {host}"

    def shell(self) -> AbstractAsyncContextManager[Pipes]:
        return self._login("ControlMaster=no", *self._sharing)

    @asynccontextmanager
    async def first_shell(self) -> AsyncIterator[Pipes]:
        check = ("ssh", "-O", "check", *self._options, "--", self._host)
        checked = await self._local.run(Launch(check, Path("/"), "host", is_own=True))
        theirs = checked.status == 0
        # Not in $TMPDIR, which on macOS can make a socket's path too long.
        with tempfile.TemporaryDirectory(prefix="dsh-ssh-", dir="/tmp") as folder:
            self._sharing = () if theirs else (f"ControlPath={folder}/socket", "ControlPersist=no")
            master = f"ControlMaster={'no' if theirs else 'yes'}"
            async with self._login(master, *self._sharing) as pipes:
                yield pipes

    def _login(self, *settings: str) -> AbstractAsyncContextManager[Pipes]:
        # Of two values ssh takes the first, so `options` can change only the timeouts.
        fixed = (*settings, "BatchMode=yes", "RemoteCommand=none", "ClearAllForwardings=yes")
        options = (*(f"-o{one}" for one in fixed), *self._options, *_TIMEOUTS)
        return _start(self._local, "ssh", "-T", *options, "--", self._host, shlex.join(SHELL))


def by_command(local: Processes, address: Address) -> Route:
    if address.ssh:
        return Ssh(local, address.ssh, address.options)
    if address.docker:
        return Prefix(local, ("docker", "exec", "-i", *address.options, address.docker))
    if address.kubectl:
        return Prefix(
            local, ("kubectl", "exec", "-i", "-q", *address.options, address.kubectl, "--")
        )
    program, *arguments = address.prefix
    return Prefix(local, (expanduser(program), *arguments, *address.options))


@asynccontextmanager
async def _start(local: Processes, *argv: str) -> AsyncIterator[Pipes]:
    async with local.spawn(Launch(argv, Path("/"), "host", stdin=True, is_own=True)) as process:
        assert process.stdin and process.stdout and process.stderr
        yield Pipes(process.stdin, process.stdout, process.stderr)
