"""Starting programs. The sandbox and remote targets are plugins that wrap this service."""

import sys
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import ClassVar, Literal, Protocol

import anyio
from anyio.abc import ByteReceiveStream, Process
from msgspec import Struct, field

from dsh_acp.kernel import Context, Question

Reach = Literal["sandbox", "network", "unsandboxed", "host"]
"""How far a program may reach: the sandbox; the sandbox with the network; all of the machine that
the workspace is on; all of the machine that the agent is on."""

# For the model's commands: nobody is there to page through output or to answer a question.
UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    # As `git -c` would set it, so that the command's own `-c` or GIT_SEQUENCE_EDITOR still wins.
    # Git's maintenance goes on in the background, so it would be killed, and leave its locks.
    "GIT_CONFIG_PARAMETERS": "'sequence.editor=true' 'maintenance.auto=false'",
}


class FindVariables(Question[list[tuple[str, str]]]):
    """Listeners return the names and values of variables for commands, hooks and servers."""

    with_secrets: bool


def variables(ctx: Context, *, with_secrets: bool = False) -> dict[str, str]:
    return dict(ctx.collect_nowait(FindVariables(with_secrets)))


class FindSetup(Question[list[str]]):
    """Listeners return shell code that is to run before each of the model's commands."""

    HOOKS_FILE: ClassVar = "environment.sh"
    """In the session's folder. `SessionStart` hooks know it as `CLAUDE_ENV_FILE`."""
    is_unsandboxed: bool = False
    """Whether the command has been let out of the sandbox."""


def shell_setup(ctx: Context, reach: Reach = "sandbox") -> tuple[str, dict[str, str]]:
    """The words to put before a command, and the variable that they need.

    They stay on the command's first line, so that its errors keep their line numbers.
    """
    scripts = ctx.collect_nowait(FindSetup(reach not in ("sandbox", "network")))
    if not scripts:
        return "", {}
    return 'eval "$DSH_ACP_SETUP"; unset DSH_ACP_SETUP; ', {"DSH_ACP_SETUP": "\n".join(scripts)}


class Launch(Struct, frozen=True):
    argv: tuple[str, ...]
    cwd: Path
    reach: Reach = "sandbox"
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the inherited variables, from which secrets are left out."""
    stdin: bool = False
    """Whether it gets a pipe to read. Otherwise it reads nothing."""
    merge_stderr: bool = False
    is_own: bool = False
    """Whether it runs with no question. Its PATH then has no folder that commands can write."""


class Completed(Struct, frozen=True):
    status: int
    stdout: bytes
    stderr: bytes


class Confinement(Struct, frozen=True):
    """What really holds a command back."""

    level: Literal["full", "partial", "none"]
    description: str
    """For the approval dialog: where the command runs, and what it can reach."""
    has_mounts: bool = False
    """Whether it can show a command a private folder in the place of one of the user's."""


class Processes(Protocol):
    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[Process]:
        """Start a program. Its whole tree ends when it exits, the block ends or the agent dies."""

    async def confinement(self) -> Confinement: ...

    async def run(self, launch: Launch, input: bytes = b"", limit: int = sys.maxsize) -> Completed:
        """Run a program to its end, and keep the first `limit` bytes of each output.

        To be fed `input`, it needs `stdin`.
        """
        stdout, stderr = bytearray(), bytearray()

        async def collect(stream: ByteReceiveStream | None, into: bytearray) -> None:
            if stream:
                async for data in stream:
                    into += data[: limit - len(into)]

        async with self.spawn(launch) as process:
            async with anyio.create_task_group() as readers:
                readers.start_soon(collect, process.stdout, stdout)
                readers.start_soon(collect, process.stderr, stderr)
                if process.stdin:
                    with suppress(anyio.BrokenResourceError, ConnectionError):  # it need not read
                        await process.stdin.send(input)
                        await process.stdin.aclose()
            return Completed(await process.wait(), bytes(stdout), bytes(stderr))
