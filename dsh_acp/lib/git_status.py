"""`git status`, without any of the repository's own programs."""

import os
from collections.abc import Mapping
from pathlib import Path

import anyio
from msgspec import Struct, field

from dsh_acp.kernel import Failure
from dsh_acp.lib import git
from dsh_acp.seams.processes import Processes

SECONDS = 600


class Status(Struct, frozen=True):
    branch: str
    """As in `main...origin/main [ahead 1]`."""
    changes: list[tuple[str, str]]
    """Git's two letters and the path from the top, as in `(" M", "src/app.py")`."""


class _Request(Struct):
    ended: anyio.Event = field(default_factory=anyio.Event)
    status: Status | None = None


_under_way: dict[tuple[int, Path], _Request] = {}


async def status_of(processes: Processes, cwd: Path) -> Status:
    """Callers that ask at the same time share one run, as two plugins do at a first prompt."""
    key = id(processes), cwd  # on another target, the same path is another folder
    while other := _under_way.get(key):
        await other.ended.wait()
        if other.status:
            return other.status
    request = _under_way[key] = _Request()
    try:
        with anyio.move_on_after(SECONDS):
            request.status = await _ask(processes, cwd)
            return request.status
        raise Failure(f"git gave no answer in {SECONDS} s, in {cwd}")
    finally:
        del _under_way[key]
        request.ended.set()


async def _ask(processes: Processes, cwd: Path) -> Status:
    async def run(settings: Mapping[str, str], *words: str) -> list[str]:
        done = await processes.run(git.launch(cwd, *words, settings=settings))
        if done.status not in (0, 1):  # 1 means that no setting was found
            raise Failure(done.stderr.decode(errors="replace").strip()[-1000:] or "git failed")
        return os.fsdecode(done.stdout).split("\0")[:-1]

    # To compare a file, git would pass it through its filter, which is a program.
    filters = await run({}, "config", "--null", "--name-only", "--get-regexp", r"^filter\.")
    options = "--porcelain", "-z", "--branch", "--no-renames", "--ignore-submodules=all"
    lines = await run(dict.fromkeys(filters, ""), "status", *options)
    if not lines:
        raise Failure(f"git gave no status, in {cwd}")
    return Status(lines[0].removeprefix("## "), [(line[:2], line[3:]) for line in lines[1:]])
