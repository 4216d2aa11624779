"""The Claude Code plugins that are installed on this machine, and enabled for a workspace."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.lib.setup_files import read_json
from dsh_acp.lib.setup_places import SETTINGS, claude_home, project_files, project_folders
from dsh_acp.seams.data import Json
from dsh_acp.seams.trust import Trust

REGISTER = "plugins/installed_plugins.json"


class ClaudePlugin(Struct, frozen=True):
    name: str
    root: Path

    @property
    def manifest(self) -> Json:
        with suppress(FileNotFoundError):
            return read_json(self.root / ".claude-plugin/plugin.json")
        return {}

    def tables(self, key: str, usual: str) -> list[Json]:
        """The plugin's `hooks` or `mcpServers` tables, from the usual file and from its manifest.

        Raises `Failure` or `OSError`.
        """
        named = self.manifest.get(key) or []
        entries = named if isinstance(named, list) else [named]
        files = [self.root / usual] if os.path.isfile(self.root / usual) else []
        files += [Path(os.path.normpath(self.root / e)) for e in entries if isinstance(e, str)]
        tables = [
            *map(read_json, dict.fromkeys(files)),
            *(e for e in entries if isinstance(e, dict)),
        ]
        return [table.get(key, table) for table in tables]


def enabled_plugins(trust: Trust, cwd: Path) -> tuple[list[ClaudePlugin], list[str]]:
    """The plugins, and the ids of those that are enabled but not installed for this workspace."""
    files = [claude_home() / "settings.json"]
    if shared := [file for _, file in project_files(cwd, *SETTINGS)]:
        files += filter(trust.trusted_files(cwd).__contains__, shared)
    choices: Json = {}
    for file in files:
        choices |= _table(file, "enabledPlugins")
    installed = _table(claude_home() / REGISTER, "plugins")
    folders = [os.path.realpath(folder) for folder in project_folders(cwd)]
    plugins, missing = [], []
    for id in (id for id, is_enabled in choices.items() if is_enabled is True):
        if root := _root(installed.get(id), folders):
            plugins.append(ClaudePlugin(id.partition("@")[0], root))
        else:
            missing.append(id)
    return plugins, missing


def _table(file: Path, key: str) -> Json:
    with suppress(Failure, OSError):  # the settings' own reader tells of a broken file
        if isinstance(table := read_json(file).get(key), dict):
            return table
    return {}


def _root(installs: object, folders: list[str]) -> Path | None:
    """A plugin can be installed for the user and for each project. The first version had one."""
    listed = installs if isinstance(installs, list) else [installs]
    entries = [entry for entry in listed if isinstance(entry, dict)]
    for entry in sorted(entries, key=lambda entry: not entry.get("projectPath")):
        project, root = entry.get("projectPath"), str(entry.get("installPath"))
        is_for_here = not project or os.path.realpath(str(project)) in folders
        if is_for_here and os.path.isabs(root) and os.path.isdir(root):
            return Path(root)
    return None
