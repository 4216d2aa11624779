"""Where language servers are: in the project, on PATH, or installed by Zed or by Neovim's Mason."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from dsh_plugins.servers.lsp.catalogue import KNOWN, Language, Program, Server

VIRTUAL_ENVIRONMENTS = (".venv", "venv")
FIRST_TYPESCRIPT_WITH_A_SERVER = 7


def is_on() -> bool:
    return os.environ.get("DSH_ACP_LSP") != "off"


def available(
    configured: dict[str, Server], project: Path | None, is_trusted: bool
) -> dict[str, Server]:
    """A server for each language. One that needs trust is chosen only if there is no other.

    `project` is None when the workspace is on another machine, where only a name can be looked up.
    """
    servers = dict(configured)
    for name, language in KNOWN.items():
        if is_on() and name not in servers:
            for server in _installed(language, project):
                if is_trusted or not server.runs_project_code:
                    servers[name] = server
                    break
                servers.setdefault(name, server)
    return {name: server for name, server in servers.items() if server.command}


def virtual_environment(project: Path) -> Path | None:
    folders = (project / name for name in VIRTUAL_ENVIRONMENTS)
    return next((folder for folder in folders if (folder / "pyvenv.cfg").is_file()), None)


def node_of_zed() -> list[str]:
    """The folder of the Node.js that Zed fetches for its servers, when the user has none."""
    return [str(folder) for folder in sorted(_zed().glob("node/node-v*/bin"))[-1:]]


def _installed(language: Language, project: Path | None) -> Iterator[Server]:
    def server(program: Program, path: str, is_the_projects: bool = False) -> Server:
        command = (path, *program.command[1:])
        return Server(command, language.extensions, is_the_projects or program.runs_project_code)

    if project:
        own = [f"{project}/{name}/bin" for name in VIRTUAL_ENVIRONMENTS]
        for program, path in _within([*own, f"{project}/node_modules/.bin"], language):
            yield server(program, path, is_the_projects=True)
    for program, path in _within(os.get_exec_path(), language):
        yield server(program, path if project else program.command[0])
    if not project:
        return
    languages = _zed() / "languages"
    if languages.is_dir():
        for program in language.programs:
            found = languages.glob(program.in_zed) if program.in_zed else ()
            if paths := [str(path) for path in found if _can_serve(str(path))]:
                yield server(program, max(paths, key=os.path.getmtime))
    for program, path in _within([f"{_data_home()}/nvim/mason/bin"], language):
        yield server(program, path)


def _within(folders: list[str], language: Language) -> Iterator[tuple[Program, str]]:
    for program in language.programs:
        for folder in filter(os.path.isabs, folders):
            path = f"{folder}/{program.command[0]}"
            if _can_serve(path):
                yield program, path


def _can_serve(path: str) -> bool:
    if not (os.access(path, os.X_OK) and os.path.isfile(path)):
        return False
    return not path.endswith("/tsc") or _typescript_version(path) >= FIRST_TYPESCRIPT_WITH_A_SERVER


def _typescript_version(tsc: str) -> int:
    """npm links to the package's own script. pnpm writes its own, beside the package."""
    for package in (Path(tsc).resolve().parent.parent, Path(tsc).parent.parent / "typescript"):
        try:
            described = json.loads((package / "package.json").read_bytes())
            return int(described["version"].partition(".")[0])
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue
    return 0


def _zed() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/Zed"
    return _data_home() / "zed"


def _data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
