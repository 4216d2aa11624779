"""Stands in for E2B's service: a "sandbox" is this machine. As a plugin, it puts itself in place.

Every call is bound to the real SDK's signature, and output passes through its real command handle.
"""

import asyncio
import inspect
import json
import os
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import e2b
from e2b.envd.process import process_pb as pb
from e2b.sandbox_async.commands.command import Commands
from e2b.sandbox_async.filesystem.filesystem import Filesystem
from protobuf import Oneof

REAL = getattr(e2b.AsyncSandbox, "real", e2b.AsyncSandbox)
ENV = {"PATH": "/usr/bin:/bin", "ON_THE_BOX": "yes"}


def checked(real, *arguments, **keywords):
    signature = inspect.signature(real)
    assert set(keywords) <= set(signature.parameters), "`**opts` would hide a misspelling"
    bound = signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    return SimpleNamespace(**bound.arguments)


def note(*words):
    with open(Path(os.environ["E2B_STAND_IN"], "calls"), "a") as file:
        print(json.dumps(words), file=file)


async def events(process):
    queue = asyncio.Queue()

    async def read(name):
        while data := await getattr(process, name).read(50_001):  # this splits characters
            await queue.put(("data", pb.ProcessEvent.DataEvent(output=Oneof(name, data))))

    async def follow():
        await asyncio.gather(read("stdout"), read("stderr"))
        await queue.put(("end", pb.ProcessEvent.EndEvent(exit_code=await process.wait())))

    following, kind = asyncio.create_task(follow()), None
    while kind != "end":
        kind, event = await queue.get()
        yield pb.StartResponse(event=pb.ProcessEvent(event=Oneof(kind, event)))
    await following


class Sandbox:
    real = REAL

    def __init__(self):
        self.commands = self.files = self
        self._processes = []
        self._uploads = {}

    @classmethod
    async def create(cls, *arguments, **keywords):
        given = checked(REAL.create, *arguments, **keywords)
        note("create", given.template, given.timeout, given.envs)
        return cls()

    async def is_running(self, **keywords):
        checked(REAL.is_running, self, **keywords)
        return not Path(os.environ["E2B_STAND_IN"], "expired").exists()

    async def set_timeout(self, *arguments, **keywords):
        note("set_timeout", checked(REAL.set_timeout, self, *arguments, **keywords).timeout)

    async def kill(self, **keywords):
        checked(REAL.kill, self, **keywords)
        note("kill")
        for process in self._processes:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            await process.wait()

    async def write(self, *arguments, **keywords):
        given = checked(Filesystem.write, self, *arguments, **keywords)
        self._uploads[given.path] = Path(os.environ["E2B_STAND_IN"], "upload")
        self._uploads[given.path].write_bytes(given.data)

    async def run(self, *arguments, **keywords):
        given = checked(Commands.run, self, *arguments, **keywords)
        for path, kept in self._uploads.items():
            given.cmd = given.cmd.replace(path, f"'{kept}'")
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *("/bin/bash", "-c", given.cmd),
            env=ENV | (given.envs or {}),
            stdin=pipe if given.stdin else asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        self._processes.append(process)

        async def send(data, _):
            process.stdin.write(data)
            await process.stdin.drain()

        async def close(_):
            process.stdin.close()

        handle = e2b.AsyncCommandHandle(
            process.pid,
            None,
            events(process),
            given.on_stdout,
            given.on_stderr,
            handle_send_stdin=send,
            handle_close_stdin=close,
            retain_output=given.retain_output,
        )
        return handle if given.background else await handle.wait()


def apply(ctx):
    e2b.AsyncSandbox = Sandbox
