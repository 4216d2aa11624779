"""Three ways to write down a server, brought to one. Reading them starts nothing."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import conceal, learn
from dsh_acp.lib.setup_files import read_json, skipped
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Reach, variables
from dsh_acp.seams.session import Session
from dsh_plugins.servers.mcp.config import Server

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_TYPES = ("", "stdio", "http", "streamable-http", "sse")


class Definition(Struct, frozen=True):
    server: Server
    reach: Reach


def gather(
    ctx: Context, configured: Mapping[str, Server], file: Path | None, editors: Sequence[Json]
) -> tuple[dict[str, Definition], list[str]]:
    """The servers by name, and the problems. The editor's win, and then the file's."""
    found: dict[str, Definition] = {}
    problems: list[str] = []
    known = {"CLAUDE_PROJECT_DIR": str(ctx[Session].cwd), **os.environ}
    known |= variables(ctx, with_secrets=True)
    entries: dict[str, tuple[Any, Reach]] = {
        name: (msgspec.to_builtins(server), "host") for name, server in configured.items()
    }
    try:
        entries |= {name: (entry, "unsandboxed") for name, entry in _in_file(file).items()}
    except (Failure, OSError) as error:
        problems.append(skipped(".mcp.json", error))
    literal = {str(entry.get("name")): entry for entry in editors}
    entries |= {name: (entry, "host") for name, entry in literal.items()}
    for name, (entry, reach) in entries.items():
        if name in configured and not configured[name].enabled:
            continue
        try:
            server = _server(entry)
            if server.enabled:
                server = server if name in literal else _expanded(server, known)
                _conceal(server)
                found[name] = Definition(server, reach)
        except (Failure, msgspec.ValidationError) as error:
            problems.append(f"The MCP server {code(name)} is skipped: {error}.")
    return found, problems


def _in_file(file: Path | None) -> Json:
    whole = read_json(file) if file else {}
    servers = whole.get("mcpServers", whole) or {}  # a Claude Code plugin's file has no wrapper
    if not isinstance(servers, dict):
        raise Failure("its `mcpServers` is not an object")
    return servers


def _server(entry: object) -> Server:
    if not isinstance(entry, dict):
        raise Failure("it is not an object")
    known = {key: entry[key] for key in Server.__struct_fields__ if entry.get(key)}
    known["enabled"] = entry.get("enabled", not entry.get("disabled"))
    for key in ("env", "headers"):
        if isinstance(known.get(key), list):  # as ACP writes them
            pairs = msgspec.convert(known[key], list[Json])
            known[key] = {pair.get("name"): pair.get("value") for pair in pairs}
        if isinstance(known.get(key), dict):
            known[key] = {
                k: v if isinstance(v, str) else _as_json(v) for k, v in known[key].items()
            }
    if isinstance(known.get("oauth"), dict):  # Claude Code writes `clientId`
        known["oauth"] = {
            re.sub("([A-Z])", r"_\1", k).lower(): v for k, v in known["oauth"].items()
        }
    server = msgspec.convert(known, Server)
    if server.type.lower() not in _TYPES:
        raise Failure(f"its type is {code(server.type)}, and not stdio, http or sse")
    if server.enabled and not (server.command or server.url):
        raise Failure("it has neither a `command` nor a `url`")
    return server


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _expanded(server: Server, known: Mapping[str, str]) -> Server:
    def value(match: re.Match[str]) -> str:
        if match[1] not in known and match[2] is None:
            raise Failure(f"it needs the variable {match[1]}, which is not set")
        return known.get(match[1]) or match[2] or ""

    def expand(text: str) -> str:
        return _VARIABLE.sub(value, text)

    return structs.replace(
        server,
        command=expand(server.command).strip(),
        args=tuple(map(expand, server.args)),
        env={name: expand(text) for name, text in server.env.items()},
        url=expand(server.url).strip(),
        headers={name: expand(text) for name, text in server.headers.items()},
        oauth=structs.replace(
            server.oauth,
            client_id=expand(server.oauth.client_id),
            client_secret=expand(server.oauth.client_secret),
        ),
    )


def _conceal(server: Server) -> None:
    conceal("CLIENT_SECRET", server.oauth.client_secret)
    for name, value in (server.env | server.headers).items():
        learn(name, value)
