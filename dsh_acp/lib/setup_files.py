"""Reading the files that set an agent up, such as instructions and skills.

They reach the model with no approval. So a stranger's repository must not be able to name, by a
link or an import, a file outside itself.
"""

import io
import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import AsyncIterator, Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.git import checkout_among
from dsh_acp.lib.setup_places import claude_home, folders_down_to
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Notice
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.trust import Trust

if TYPE_CHECKING:
    from dsh_acp.lib.claude_plugins import ClaudePlugin

FOLDERS = (".claude", ".agents", ".dsh")
"""Where set-up is kept, in the home and in a workspace. A later one wins."""

MAX_BYTES = 2**20
MAX_DEPTH = 3
MAX_FOLDERS = 2000
MAX_NAMED = 2


class SetupFiles(Protocol):
    async def names(self, folder: Path) -> list[str]:
        """The names in a folder, as `Files.names` gives them.

        A folder that cannot be listed is empty.
        """

    async def read(self, path: Path) -> bytes:
        """Raises `OSError`, or a `Failure` whose words fit after "is skipped:"."""

    async def markdown_in(self, top: Path, suffix: str = ".md") -> list[Path]:
        """The Markdown files in a folder and below it."""
        found = []
        async for folder, names in self.walk(top):
            found += [folder / name for name in names if name.lower().endswith(suffix)]
        return found

    async def walk(
        self, top: Path, skip: Container[Path] = ()
    ) -> AsyncIterator[tuple[Path, list[str]]]:
        """Each folder with its names, less hidden ones. Emptying a list keeps the walk out of it.

        A folder in `skip` comes with no names, and is not listed.
        """
        folders = [top]
        for folder in folders:
            listed = [] if folder in skip else await self.names(folder)
            names = [name for name in listed if not name.startswith(".")]
            yield folder, names
            if len(folder.parts) - len(top.parts) < MAX_DEPTH:
                inner = [folder / name for name in names if name.endswith("/")]
                folders += inner[: MAX_FOLDERS - len(folders)]


class OwnFiles(SetupFiles):
    """The user's, which are on this machine wherever the workspace is."""

    async def names(self, folder: Path) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                return sorted(
                    f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries
                )
        except OSError:
            return []

    async def read(self, path: Path) -> bytes:
        return read_local(path)


class PluginFiles(OwnFiles):
    """The files of a Claude Code plugin.

    Its skills, commands and agents are named `PLUGIN:NAME`.
    """

    def __init__(self, plugin: "ClaudePlugin") -> None:
        self.plugin = plugin

    async def read(self, path: Path) -> bytes:
        return read_local(path).replace(b"${CLAUDE_PLUGIN_ROOT}", os.fsencode(self.plugin.root))


class WorkspaceFiles(SetupFiles):
    """The set-up files of the workspace. It needs `Boundary`, `Files`, `Session` and `Trust`."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._files, self._session = ctx, ctx[Files], ctx[Session]
        self._lineage: list[Path] = []

    async def lineage(self) -> list[Path]:
        """The folders from the repository's root down to the workspace."""
        cwd = self._session.cwd
        if self._lineage[-1:] != [cwd]:
            self._lineage = folders_down_to(cwd, await checkout_among(self._files, cwd))
        return self._lineage

    async def setup_folders(self) -> list[tuple[SetupFiles, Path]]:
        """Where set-up may be, with the way to read it: the user's first, and the nearest last."""
        home, own = Path.home(), OwnFiles()
        found: list[tuple[SetupFiles, Path]] = []
        found += [(PluginFiles(plugin), plugin.root) for plugin in claude_plugins(self._ctx)]
        found += [(own, folder) for folder in users_folders()]
        roots = [*self._ctx[Boundary].workspace[1:], *await self.lineage()]
        roots = [root for root in dict.fromkeys(roots) if root != home]
        return found + [(self, root / name) for root in roots for name in FOLDERS]

    async def names(self, folder: Path) -> list[str]:
        try:
            return await self._files.names(folder)
        except OSError:
            return []

    async def read(self, path: Path) -> bytes:
        boundary, top = self._ctx[Boundary], (await self.lineage())[0]
        real, *around = await self._files.resolve_all([path, top, *boundary.workspace])
        inside = [root for root in around if real.is_relative_to(root)]
        for secret in filter(real.is_relative_to, boundary.secret):
            if not any(root.is_relative_to(secret) for root in inside):
                raise Failure("it may hold credentials")
        if not inside and not self._ctx[Trust].trusts(self._session.local_cwd):
            raise Failure("it leads out of the repository, which needs /trust")
        return _bounded(await self._files.read_saved(real))


class Complaints:
    """Tells the user of each problem once. Use it during a turn, when editors listen."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._told: set[str] = set()

    def tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._session.append(Notice(text, "warning"))

    def tell_skipped(self, problems: Sequence[str], kind: str) -> None:
        """Many broken files make one notice."""
        if len(problems) > MAX_NAMED:
            problems = [f"{len(problems)} {kind} files are skipped. `dsh-acp doctor` names each."]
        for problem in problems:
            self.tell(problem)


def users_folders() -> list[Path]:
    return [claude_home(), *(Path.home() / name for name in FOLDERS[1:])]


def claude_plugins(ctx: Context) -> "list[ClaudePlugin]":
    """The enabled Claude Code plugins. The caller needs `Session` and `Trust`."""
    if not os.path.isdir(f"{claude_home()}/plugins"):
        return []
    from dsh_acp.lib.claude_plugins import enabled_plugins

    return enabled_plugins(ctx[Trust], ctx[Session].local_cwd)[0]


def prefix_of(files: SetupFiles) -> str:
    return f"{files.plugin.name}:" if isinstance(files, PluginFiles) else ""


def label_of(session: Session, path: Path) -> str:
    """A short name for a file: `.mcp.json`, `../../.mcp.json` or `~/.claude/settings.json`."""
    home = Path.home()
    for cwd in (session.cwd, session.local_cwd):
        holder = next((f for f in (cwd, *cwd.parents) if path.is_relative_to(f)), home)
        if holder == cwd or (not home.is_relative_to(holder) and (holder / ".git").exists()):
            return os.path.relpath(path, cwd)
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def skipped(label: str, error: Exception) -> str:
    return f"{code(label)} is skipped: {getattr(error, 'strerror', None) or error}."


def read_local(path: Path) -> bytes:
    with path.open("rb") as file:
        return _bounded(file.read(MAX_BYTES + 1))


def _bounded(data: bytes) -> bytes:
    if len(data) > MAX_BYTES:
        raise Failure("it is larger than 1 MB")
    return data


def as_text(data: bytes) -> str:
    encoding = "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().strip()
    except UnicodeDecodeError:
        raise Failure("it is not UTF-8") from None


def read_json(path: Path) -> Json:
    """A JSON object from this machine, which is where trust in a workspace's files is checked.

    It may have comments and trailing commas, as editors' settings do.
    """
    text = as_text(read_local(path)) or "{}"
    import pyjson5

    try:
        value = pyjson5.decode(text)
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", error.message or "")
        line = f" at line {text.count(chr(10), 0, int(near[1]) - 1) + 1}" if near else ""
        raise Failure(f"it is not JSON{line} ({error.message})") from None
    if not isinstance(value, dict):
        raise Failure("it is not a JSON object")
    return value
