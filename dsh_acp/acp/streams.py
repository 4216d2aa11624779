"""The byte streams that ACP runs on."""

import os
import sys
from contextlib import suppress

import anyio
from anyio.abc import AnyByteStream, ByteStream
from anyio.streams.stapled import StapledObjectStream


class Stdio(ByteStream):
    """Takes standard input and output for the protocol alone.

    From then on, whatever a plugin or a child prints goes to stderr, and what it reads is empty.
    """

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        sys.stdout = sys.stderr
        # Not on a terminal: the shell shares the non-blocking flag, and would keep it.
        os.set_blocking(self._output, os.isatty(self._output))

    async def receive(self, max_bytes: int = 2**20) -> bytes:
        with suppress(PermissionError):  # a plain file cannot be waited for, and need not be
            await anyio.wait_readable(self._input)
        with suppress(ConnectionError):
            data = os.read(self._input, max_bytes)
            if data:
                return data
        raise anyio.EndOfStream

    async def send(self, item: bytes) -> None:
        rest = memoryview(item)
        while rest:
            try:
                rest = rest[os.write(self._output, rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._output)
            except OSError as error:
                raise anyio.BrokenResourceError from error

    async def send_eof(self) -> None:
        os.close(self._output)

    async def aclose(self) -> None:
        os.close(self._input)
        await self.send_eof()


def connected_pair() -> tuple[AnyByteStream, AnyByteStream]:
    """Two ends in memory, for a client in the server's own process."""
    left_sends, right_receives = anyio.create_memory_object_stream[bytes]()
    right_sends, left_receives = anyio.create_memory_object_stream[bytes]()
    return (
        StapledObjectStream(left_sends, left_receives),
        StapledObjectStream(right_sends, right_receives),
    )
