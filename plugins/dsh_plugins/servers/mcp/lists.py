"""The lists of servers in other tools' files, in the form of `.mcp.json`."""

import os
import re
import tomllib
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.setup_files import (
    as_text,
    claude_plugins,
    label_of,
    read_json,
    read_local,
    skipped,
)
from dsh_acp.lib.setup_places import OWN_SERVERS, SERVERS, project_files, users_server_files
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Reach
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import NEEDS_TRUST, SetupFile
from dsh_acp.seams.trust import Trust

_RENAMED = {"environment": "env", "http_headers": "headers", "serverUrl": "url"}
_TYPES = {"local": "stdio", "remote": "http"}


class Listed(Struct, frozen=True):
    entry: object
    reach: Reach
    folder: str = "."
    """From the workspace to the project's folder that lists it, where it starts."""
    plugin_root: str = ""


class Lists(Struct):
    servers: dict[str, Listed] = {}
    problems: list[str] = []
    files: list[SetupFile] = []


def read_lists(ctx: Context) -> Lists:
    """The user's other tools come first, so that the project's own lists win."""
    session, trust, lists = ctx[Session], ctx[Trust], Lists()
    cwd = session.local_cwd

    def add(path: Path, key: str, is_trusted: bool, reach: Reach, folder: Path) -> None:
        try:
            servers = _in_file(path, key)
        except (Failure, OSError) as error:
            lists.files.append(SetupFile(path, "MCP servers", str(error)))
            if is_trusted:
                lists.problems.append(skipped(label_of(session, path), error))
            return
        if servers:
            lists.files.append(SetupFile(path, "MCP servers", "" if is_trusted else NEEDS_TRUST))
        if is_trusted:
            way = os.path.relpath(folder, cwd)
            lists.servers |= {name: Listed(entry, reach, way) for name, entry in servers.items()}

    # They start in the workspace, where `npx` or `uv run` would obey a stranger's files.
    for path, key in users_server_files().items():
        add(path, key, trust.trusts(cwd), "host", cwd)
    for plugin in claude_plugins(ctx):
        try:
            for table in plugin.tables("mcpServers", OWN_SERVERS):
                for name, entry in _as_table(table, "mcpServers").items():
                    listed = Listed(entry, "host", plugin_root=str(plugin.root))
                    lists.servers[f"plugin_{plugin.name}_{name}"] = listed
        except (Failure, OSError) as error:
            lists.problems.append(skipped(f"{plugin.name}'s list of servers", error))
    files = project_files(cwd, *SERVERS)
    trusted = trust.trusted_files(cwd) if files else []
    for folder, path in files:
        add(path, SERVERS[str(path.relative_to(folder))], path in trusted, "unsandboxed", folder)
    return lists


def in_our_words(entry: Json) -> Json:
    """An entry of Codex, OpenCode, Cursor or VS Code with the keys that `.mcp.json` has."""
    entry = {_RENAMED.get(key, key): value for key, value in entry.items()}
    if entry.get("envFile"):
        raise Failure(f"its `envFile` is not read. Put those variables in its {code('env')}")
    if isinstance(entry.get("command"), list) and entry["command"]:
        entry["command"], *entry["args"] = entry["command"]
    if isinstance(entry.get("type"), str):
        entry["type"] = _TYPES.get(entry["type"], entry["type"])
    headers = _as_table(entry.get("env_http_headers"), "env_http_headers")
    headers = {
        header: f"${{{name}}}" for header, name in headers.items() if str(name) in os.environ
    }
    if name := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{name}}}"
    if headers:
        entry["headers"] = _as_table(entry.get("headers"), "headers") | headers
    if isinstance(names := entry.get("env_vars"), list):
        passed = {name: f"${{{name}}}" for name in map(str, names) if name in os.environ}
        entry["env"] = passed | _as_table(entry.get("env"), "env")
    return entry


def with_plain_variables(text: str) -> str:
    """`${env:NAME}` of Cursor and VS Code, and OpenCode's `{env:NAME}`, become `${NAME}`."""
    if asked := re.search(r"\$\{(input|command|config):[^}]*\}|\{file:[^}]*\}", text):
        raise Failure(f"only its own tool can fill in {code(asked[0])}. Use `${{NAME}}`")
    return re.sub(r"\$?\{env:(\w+)\}", r"${\1}", text)


def _in_file(path: Path, key: str) -> Json:
    if path.suffix != ".toml":
        whole = read_json(path)
    else:
        try:
            whole = tomllib.loads(as_text(read_local(path)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise Failure(f"it is not TOML ({error})") from None
    # A Claude Code plugin's file has no wrapper, and people paste `mcpServers` into VS Code's.
    others = whole if path.name == OWN_SERVERS else None
    return _as_table(whole.get(key, whole.get("mcpServers", others)), key)


def _as_table(value: object, key: str) -> Json:
    if value and not isinstance(value, dict):
        raise Failure(f"its `{key}` is not an object")
    return value if isinstance(value, dict) else {}
