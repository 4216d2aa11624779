"""Search with ripgrep, which is installed with the package."""

import os
import shutil
import sysconfig
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.search import Match, Search

needs = (Processes,)
provides = (Search,)

_COMMON = ("--no-config", "--hidden", "--no-require-git", "--null", "--no-messages")
_MAX_LINE = 2**20


class Ripgrep(Search):
    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    async def glob(self, pattern: str, folder: Path, limit: int) -> list[Path]:
        # A `--glob` of ripgrep's own would bring back files that an ignore file leaves out.
        names = await self._records(["--files"], folder, b"\0", limit, _matcher(pattern))
        return sorted(folder / name for name in names)

    async def grep(self, pattern: str, path: Path, include: str | None, limit: int) -> list[Match]:
        folder, target = (path, ".") if path.is_dir() else (path.parent, path.name)
        shape = ["--line-number", "--with-filename", "--max-columns=300", "--max-columns-preview"]
        wanted = _matcher(include or "*")
        lines = await self._records(
            [*shape, "--regexp", pattern, "--", target],
            folder,
            b"\n",
            limit,
            lambda line: "\0" in line and wanted(line.partition("\0")[0]),
        )
        return sorted(_match(folder, line) for line in lines)

    async def _records(
        self, arguments: list[str], cwd: Path, end: bytes, limit: int, wanted: Callable[[str], bool]
    ) -> list[str]:
        argv = (_program(), *_COMMON, "--glob=!.git", *arguments)
        records: list[str] = []
        async with self._processes.spawn(Launch(argv, cwd, reach="host")) as process:
            assert process.stdout and process.stderr
            output = BufferedByteReceiveStream(process.stdout)
            try:
                while len(records) < limit:
                    if wanted(record := os.fsdecode(await output.receive_until(end, _MAX_LINE))):
                        records.append(record)
            except anyio.IncompleteRead:
                complaint = b"".join([data async for data in process.stderr])
                if complaint and not records and await process.wait() == 2:
                    raise Failure(complaint.decode(errors="replace").strip()) from None
        return records


def _matcher(pattern: str) -> Callable[[str], bool]:
    glob = import_module("wcmatch.glob")  # slow to import
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    compiled = glob.compile(pattern.removeprefix("./"), flags=flags)
    return lambda name: bool(compiled.match(name.removeprefix("./")))


def _match(folder: Path, line: str) -> Match:
    name, _, rest = line.partition("\0")
    number, _, text = rest.partition(":")
    return Match(folder / name, int(number), text.removesuffix("\r"))


def _program() -> str:
    # Editors start us by our full path, so the folder of our own scripts may not be on PATH.
    program = shutil.which("rg", path=sysconfig.get_path("scripts")) or shutil.which("rg")
    if program is None:
        raise Failure("ripgrep is missing. Reinstall dsh-acp, or put `rg` on PATH.")
    return program


def apply(ctx: Context) -> None:
    ctx.provide(Search, Ripgrep(ctx[Processes]))
