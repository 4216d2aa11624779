"""Starts the agent as a fork of an interpreter that has imported it, which saves half a second.

The fork is a real process, with its own streams, environment and process group, and can be killed.
"""

import io
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path


class Forkable(list):
    """The agent's command, for which a fork will do. With a prefix it is a plain list again."""

    @property
    def arguments(self):
        return self[self.index("dsh_acp") + 1 :]


@cache
def _server():
    """It ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
        options = {"env": {"LANG": "C.UTF-8"}, "cwd": "/", "stdout": subprocess.DEVNULL}
        return ours, subprocess.Popen(command, stdin=theirs, start_new_session=True, **options)


class Forked:
    """The part of `Popen` that tests use. `stderr` is a file."""

    def __init__(self, arguments, env, cwd, stderr):
        (its_input, stdin), (stdout, its_output), (replies, reply) = os.pipe(), os.pipe(), os.pipe()
        with tempfile.TemporaryFile() as request:
            fields = [arguments, env, cwd]
            os.pwrite(request.fileno(), json.dumps(fields, default=os.fspath).encode(), 0)
            descriptors = [request.fileno(), its_input, its_output, stderr.fileno(), reply]
            socket.send_fds(_server()[0], [b"."], descriptors)
        for descriptor in (its_input, its_output, reply):
            os.close(descriptor)
        self.args, self.returncode = arguments, None
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")
        self._replies = os.fdopen(replies, "rb", buffering=0)
        self.pid = int(self._replies.readline())

    def poll(self, seconds=0):
        if self.returncode is None and self._has_ended(seconds):
            with self._replies:
                self.returncode = int(self._replies.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _has_ended(self, seconds):
        waiting = select.poll()
        waiting.register(self._replies)
        return waiting.poll(None if seconds is None else seconds * 1000)


def run_forked(arguments, input, env, cwd, timeout):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryFile("w+") as stderr, ThreadPoolExecutor() as threads:
        process = Forked(arguments, env, cwd, stderr)
        threads.submit(_feed, process.stdin, input.encode())
        stdout = threads.submit(io.TextIOWrapper(process.stdout).read)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, status, stdout.result(), stderr.read())


def _feed(stream, data):
    with stream:
        stream.write(data)
