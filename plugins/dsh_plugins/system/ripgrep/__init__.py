"""Search with ripgrep, which is installed with the package. On a target, with what is there."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.programs import find_program
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.search import Match, Search
from dsh_acp.seams.target import Target

needs = (Boundary, Files, Processes)
wants = (Target,)
provides = (Search,)

_COMMON = ("--no-config", "--hidden", "--no-require-git", "--null", "--no-messages")
_MAX_LINE = 16 * 2**20
_MAX_TEXT = 128 * 2**20
# A remark on a binary file is a line with no NUL, so it runs into the next name.
_AFTER_A_NOTE = ")\n./"
_PACKAGES = "node_modules"
_VENV_MARK = "pyvenv.cfg"

Filter = Callable[[str], bool]


class Ripgrep(Search):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def glob(self, pattern: str, folder: Path, limit: int) -> list[Path]:
        options, wanted = await self._selection(folder, pattern)
        launch = self._launch(folder, [*options, "--files"])
        found = await self._records(launch, limit, wanted, with_text=False)
        return [folder / name for name in sorted((name for name, _ in found), key=_in_path_order)]

    async def grep(self, pattern: str, path: Path, include: str | None, limit: int) -> list[Match]:
        files = self._ctx[Files]
        entry = await files.stat(await files.resolve(path))
        if entry and entry.kind == "folder":
            folder, place = path, "."
            options, wanted = await self._selection(folder, include)
        else:
            folder, place = path.parent, path.name
            options, wanted = [], _matcher(include)
        options += ["--line-number", "--with-filename"]
        if pattern.removeprefix("(?i)").startswith("(?s)"):
            options.append("--multiline")
        if "\\r" not in pattern:
            options.append("--crlf")  # so that `$` matches in a file from Windows
        options += [f"--max-columns={_MAX_LINE // 4}", "--max-columns-preview"]
        launch = self._launch(folder, [*options, "--regexp", pattern, "--", place], pattern, place)
        found = await self._records(launch, limit, wanted, with_text=True)
        found.sort(key=lambda record: _in_path_order(record[0]))
        path_of = cache(folder.joinpath)
        return [_match(path_of(name), text) for name, text in found]

    async def _selection(self, folder: Path, pattern: str | None) -> tuple[list[str], Filter]:
        """Options that leave out installed packages, unless they are named, and a test of a name.

        The pattern is not given to ripgrep, whose `--glob` would bring back ignored files.
        """
        matches = _matcher(pattern)
        if await self._is_installed(folder):
            return ["--no-ignore"], matches  # a virtual environment ignores all of itself
        named = re.split(r"[/{},]", pattern or "")
        marks = self._launch(
            folder, ["--files", "--max-depth=4", f"--glob={_VENV_MARK}", f"--glob=!{_PACKAGES}"]
        )
        found = await self._records(marks, 1000, _matcher(_VENV_MARK), with_text=False)
        venvs = [name.removesuffix(_VENV_MARK) for name, _ in found]
        venvs = [venv for venv in venvs if venv and Path(venv).name not in named]
        options = ["--glob=!/" + re.sub(r"([\[\]{}*?\\])", r"\\\1", venv) for venv in venvs]
        if _PACKAGES not in named:
            options.append(f"--glob=!{_PACKAGES}/")

        def wanted(name: str) -> bool:
            # The stand-in takes no options, so they are applied here as well.
            is_package = f"/{_PACKAGES}/" in f"/{name}" and _PACKAGES not in named
            return not is_package and not name.startswith(tuple(venvs)) and matches(name)

        return options, wanted

    async def _is_installed(self, folder: Path) -> bool:
        roots = self._ctx[Boundary].workspace
        root = next((root for root in roots if folder.is_relative_to(root)), Path(folder.anchor))
        parts = folder.relative_to(root).parts
        if _PACKAGES in parts or "site-packages" in parts:
            return True
        nearest = [folder, *folder.parents][: min(3, len(parts))]
        return any([await self._ctx[Files].stat(each / _VENV_MARK) for each in nearest])

    def _launch(
        self, cwd: Path, arguments: list[str], pattern: str = "", place: str = ""
    ) -> Launch:
        arguments = [*_COMMON, "--glob=!.git", *arguments]
        if self._ctx.get(Target) is None or self._ctx[Boundary].is_agents_own(cwd):
            return _local_launch(arguments, cwd, can_confine=self._ctx.get(Target) is None)
        script = Path(__file__).with_name("stand_in.sh").read_text()
        return Launch(("sh", "-c", script, "sh", pattern, place, *arguments), cwd, "unsandboxed")

    async def _records(
        self, launch: Launch, limit: int, wanted: Filter, with_text: bool
    ) -> list[tuple[str, str]]:
        """Read ripgrep's records. Each is a name that ends in a NUL, and perhaps a line of text."""
        records: list[tuple[str, str]] = []
        wanted, size = cache(wanted), 0
        async with self._ctx[Processes].spawn(launch) as process:
            assert process.stdout and process.stderr
            output = BufferedByteReceiveStream(process.stdout)
            try:
                while len(records) < limit:
                    name = os.fsdecode(await output.receive_until(b"\0", _MAX_LINE))
                    name = name.rpartition(_AFTER_A_NOTE)[2].removeprefix("./")
                    text = await output.receive_until(b"\n", _MAX_LINE) if with_text else b""
                    if wanted(name):
                        records.append((name, os.fsdecode(text)))
                        size += len(text)
                    if size > _MAX_TEXT:
                        raise Failure("The matching lines are over 128 MB. Narrow the search.")
            except anyio.IncompleteRead:
                complaint = b"".join([data async for data in process.stderr])
                if await process.wait() == 2 and complaint and not records:
                    raise Failure(complaint.decode(errors="replace").strip()) from None
        return records


def _matcher(pattern: str | None) -> Filter:
    if not pattern:
        return lambda _: True
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.NEGATE | glob.NEGATEALL
    # `*.ts,*.tsx` is two globs, and in `app/[id]/page.tsx` the brackets are a part of the name.
    globs = [_rooted(each) for each in re.split(r",\s*(?=[*!])(?![^{]*\})", pattern)]
    globs += [re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", each) for each in globs]
    return glob.compile(globs, flags=flags).match


def _rooted(pattern: str) -> str:
    """A glob from the root. As in an ignore file, one without a slash matches at any depth."""
    if pattern.startswith("!"):
        return f"!{_rooted(pattern[1:])}"
    return pattern.removeprefix("./").removeprefix("/") if "/" in pattern else f"**/{pattern}"


def _in_path_order(name: str) -> str:
    return name.replace("/", "\0")


def _match(path: Path, line: str) -> Match:
    number, _, text = line.partition(":")
    return Match(path, int(number), text.removesuffix("\r"))


def _local_launch(arguments: list[str], cwd: Path, can_confine: bool) -> Launch:
    import sysconfig

    # Editors start us by our full path, so the folder of our own scripts may not be on PATH.
    scripts = sysconfig.get_path("scripts")
    if program := find_program("rg", first=[scripts]):
        return Launch((program, *arguments), cwd, "host")
    if can_confine and os.path.exists(f"{scripts}/rg"):
        # We are installed in the workspace, where a command could have replaced it.
        return Launch((f"{scripts}/rg", *arguments), cwd, "sandbox")
    raise Failure("ripgrep is missing. Reinstall dsh-acp, or put `rg` on PATH.")


def apply(ctx: Context) -> None:
    ctx.provide(Search, Ripgrep(ctx))
