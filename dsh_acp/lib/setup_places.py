"""Where set-up that can run code or loosen policy is kept, for this agent and for other tools.

One rule finds a project's: it is in any folder from the repository's root down to the workspace,
and a nearer folder wins. These files are on this machine, which is where trust is checked.
"""

import os
from pathlib import Path

from dsh_acp.lib.git import checkout_of

CONFIG = ".dsh/config.toml"
SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
HOOKS = (*SETTINGS, ".dsh/hooks.json")

OWN_SERVERS = ".mcp.json"
SERVERS = {
    ".codex/config.toml": "mcp_servers",
    "opencode.json": "mcp",
    "opencode.jsonc": "mcp",
    ".vscode/mcp.json": "servers",
    ".cursor/mcp.json": "mcpServers",
    OWN_SERVERS: "mcpServers",
}
"""The files that list MCP servers, each with the key of that list. A later one wins."""


def folders_down_to(cwd: Path, top: Path | None) -> list[Path]:
    """The folders from the repository's `top`, if there is one, down to the workspace."""
    if top is None or top == cwd:
        return [cwd]
    home = Path.home()
    if home.is_relative_to(top) and cwd.is_relative_to(home):
        return [cwd]  # a repository of dotfiles is not the project's
    return [folder for folder in (*reversed(cwd.parents), cwd) if folder.is_relative_to(top)]


def project_folders(cwd: Path) -> list[Path]:
    return folders_down_to(cwd, checkout_of(cwd))


def project_files(cwd: Path, *names: str) -> list[tuple[Path, Path]]:
    """The project's files of these names that exist, each with the folder that it configures."""
    places = ((folder, f"{folder}/{name}") for folder in project_folders(cwd) for name in names)
    return [(folder, Path(file)) for folder, file in places if os.path.isfile(file)]


def users_server_files() -> dict[Path, str]:
    """The user's own lists of other tools, as in `SERVERS`."""
    opencode = _moved("XDG_CONFIG_HOME", ".config") / "opencode"
    files = {
        codex_home() / "config.toml": "mcp_servers",
        opencode / "opencode.json": "mcp",
        opencode / "opencode.jsonc": "mcp",
        Path.home() / ".cursor/mcp.json": "mcpServers",
    }
    return {path: key for path, key in files.items() if os.path.isfile(path)}


def claude_home() -> Path:
    return _moved("CLAUDE_CONFIG_DIR", ".claude")


def codex_home() -> Path:
    return _moved("CODEX_HOME", ".codex")


def _moved(variable: str, usual: str) -> Path:
    named = os.environ.get(variable)
    return Path(named).expanduser().absolute() if named else Path.home() / usual
