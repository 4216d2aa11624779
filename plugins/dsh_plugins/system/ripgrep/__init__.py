"""Search with ripgrep, which is installed with the package. On a target, with what is there."""

import os
import shutil
import sysconfig
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.search import Match, Search
from dsh_acp.seams.target import Target

needs = (Boundary, Files, Processes)
wants = (Target,)
provides = (Search,)

_COMMON = ("--no-config", "--hidden", "--no-require-git", "--null", "--no-messages")
_MAX_LINE = 2**20
# A remark on a binary file is a line with no NUL, so it runs into the next name.
_AFTER_A_NOTE = ")\n./"


class Ripgrep(Search):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def glob(self, pattern: str, folder: Path, limit: int) -> list[Path]:
        # A `--glob` of ripgrep's own would bring back files that an ignore file leaves out.
        launch = self._launch(folder, ["--files"])
        found = await self._records(launch, limit, _matcher(pattern), with_text=False)
        return sorted(folder / name for name, _ in found)

    async def grep(self, pattern: str, path: Path, include: str | None, limit: int) -> list[Match]:
        files = self._ctx[Files]
        entry = await files.stat(await files.resolve(path))
        folder, place = (
            (path, ".") if entry and entry.kind == "folder" else (path.parent, path.name)
        )
        shape = ["--line-number", "--with-filename", "--max-columns=300", "--max-columns-preview"]
        launch = self._launch(folder, [*shape, "--regexp", pattern, "--", place], pattern, place)
        found = await self._records(launch, limit, _matcher(include or "*"), with_text=True)
        return sorted(_match(folder / name, text) for name, text in found)

    def _launch(
        self, cwd: Path, arguments: list[str], pattern: str = "", place: str = ""
    ) -> Launch:
        arguments = [*_COMMON, "--glob=!.git", *arguments]
        if self._ctx.get(Target) is None or self._ctx[Boundary].is_agents_own(cwd):
            return Launch((_program(), *arguments), cwd, "host")
        script = Path(__file__).with_name("stand_in.sh").read_text()
        return Launch(("sh", "-c", script, "sh", pattern, place, *arguments), cwd, "unsandboxed")

    async def _records(
        self, launch: Launch, limit: int, wanted: Callable[[str], bool], with_text: bool
    ) -> list[tuple[str, str]]:
        """Each is a name, which ends in a NUL, and perhaps a line of text."""
        records: list[tuple[str, str]] = []
        async with self._ctx[Processes].spawn(launch) as process:
            assert process.stdout and process.stderr
            output = BufferedByteReceiveStream(process.stdout)
            try:
                while len(records) < limit:
                    name = os.fsdecode(await output.receive_until(b"\0", _MAX_LINE))
                    text = await output.receive_until(b"\n", _MAX_LINE) if with_text else b""
                    if wanted(name := name.rpartition(_AFTER_A_NOTE)[2]):
                        records.append((name, os.fsdecode(text)))
            except anyio.IncompleteRead:
                complaint = b"".join([data async for data in process.stderr])
                if await process.wait() == 2 and complaint and not records:
                    raise Failure(complaint.decode(errors="replace").strip()) from None
        return records


def _matcher(pattern: str) -> Callable[[str], bool]:
    glob = import_module("wcmatch.glob")  # slow to import
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    compiled = glob.compile(pattern.removeprefix("./"), flags=flags)
    return lambda name: bool(compiled.match(name.removeprefix("./")))


def _match(path: Path, line: str) -> Match:
    number, _, text = line.partition(":")
    return Match(path, int(number), text.removesuffix("\r"))


def _program() -> str:
    # Editors start us by our full path, so the folder of our own scripts may not be on PATH.
    program = shutil.which("rg", path=sysconfig.get_path("scripts")) or shutil.which("rg")
    if program is None:
        raise Failure("ripgrep is missing. Reinstall dsh-acp, or put `rg` on PATH.")
    return program


def apply(ctx: Context) -> None:
    ctx.provide(Search, Ripgrep(ctx))
