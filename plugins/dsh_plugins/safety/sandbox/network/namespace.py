"""A loopback network that the session's commands share, and that nothing else can reach."""

import logging
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context

if TYPE_CHECKING:
    from dsh_plugins.safety.sandbox.network.user_ports import UserPorts

log = logging.getLogger(__name__)

START_SECONDS = 10


class PrivateNetwork:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self._owner = self
        self._holder: subprocess.Popen[bytes] | None = None
        self._channel: socket.socket | None = None
        self._starting = anyio.Lock(fast_acquire=True)
        self.pid: int | None = None
        """Of the process that holds the namespace, while there is one."""

    def join(self, other: "PrivateNetwork") -> None:
        self._owner = other._owner

    @property
    def shared(self) -> "PrivateNetwork":
        """The one to use: this, or for a subagent its parent's."""
        return self._owner

    @cached_property
    def user_ports(self) -> "UserPorts":
        from dsh_plugins.safety.sandbox.network.user_ports import UserPorts

        return UserPorts(self)

    async def start(self, isolate: Sequence[str]) -> bool:
        """`isolate` is the command that runs another in new user and network namespaces."""
        async with self._starting:
            if self._holder is None or self._holder.poll() is not None:
                self.close()
                try:
                    await self._start(isolate)
                except (OSError, TimeoutError) as error:
                    log.warning("no private network: %s", error)
                finally:
                    if self.pid is None:
                        self.close()
        return self.pid is not None

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        """A new TCP socket inside the network."""
        if self._channel is None:
            raise OSError("the private network is not running")
        self._channel.send(bytes([family]))
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            raise OSError("the private network gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        if self._channel:
            self._channel.close()  # at which the holder ends
        self._channel = self._holder = self.pid = None

    async def _start(self, isolate: Sequence[str]) -> None:
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(START_SECONDS)
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        program = (sys.executable, "-I", "-S", str(Path(__file__).with_name("holder.py")))
        with theirs:
            self._holder = subprocess.Popen(
                [*isolate, *program],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
        # No socket has family 0. The answer only tells that the holder runs, and as which process.
        self._channel.send(b"\0")
        with anyio.fail_after(START_SECONDS):
            await anyio.wait_readable(self._channel)
        answer, extras, _, _ = self._channel.recvmsg(1, socket.CMSG_SPACE(12))
        if not answer or not extras:
            raise OSError("its holder did not start")
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 0)
        self.pid = struct.unpack("iII", extras[0][2])[0]
