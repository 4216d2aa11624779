"""The ways to write down a server, brought to one. Reading them starts nothing."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import conceal, learn
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Reach, variables
from dsh_acp.seams.session import Session
from dsh_plugins.servers.mcp.config import Server
from dsh_plugins.servers.mcp.lists import Listed, Lists, in_our_words, with_plain_variables

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_TYPES = ("", "stdio", "http", "streamable-http", "sse")


class Definition(Struct, frozen=True):
    server: Server
    reach: Reach


def gather(
    ctx: Context, configured: Mapping[str, Server], lists: Lists | None, editors: Sequence[Json]
) -> tuple[dict[str, Definition], list[str]]:
    """The servers by name, and the problems. The editor's win, and then the project's."""
    found: dict[str, Definition] = {}
    lists, session = lists or Lists(), ctx[Session]
    problems = list(lists.problems)
    known = {**os.environ, **variables(ctx, with_secrets=True)}
    entries = dict(lists.servers)
    for name, server in configured.items():
        if name not in entries or entries[name].reach == "host":
            entries[name] = Listed(msgspec.to_builtins(server), "host")
    literal = {str(entry.get("name")): entry for entry in editors}
    entries |= {name: Listed(entry, "host") for name, entry in literal.items()}
    for name, listed in entries.items():
        if name in configured and not configured[name].enabled:
            continue
        project = os.path.normpath(session.cwd / listed.folder)
        places = dict.fromkeys(("CLAUDE_PROJECT_DIR", "workspaceFolder"), project)
        places |= {"userHome": str(Path.home()), "workspaceFolderBasename": Path(project).name}
        if listed.plugin_root:
            places["CLAUDE_PLUGIN_ROOT"] = listed.plugin_root
        try:
            server = _server(listed.entry)
            if server.enabled:
                server = server if name in literal else _expanded(server, known | places)
                _conceal(server)
                cwd = os.path.join(listed.folder, server.cwd)
                found[name] = Definition(structs.replace(server, cwd=cwd), listed.reach)
        except (Failure, msgspec.ValidationError) as error:
            problems.append(f"The MCP server {code(name)} is skipped: {error}.")
    return found, problems


def _server(entry: object) -> Server:
    if not isinstance(entry, dict):
        raise Failure("it is not an object")
    entry = in_our_words(entry)
    known = {key: entry[key] for key in Server.__struct_fields__ if entry.get(key)}
    known["enabled_tools"] = entry.get("enabled_tools")  # an empty list allows none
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
        return _VARIABLE.sub(value, with_plain_variables(text))

    return structs.replace(
        server,
        command=expand(server.command).strip(),
        args=tuple(map(expand, server.args)),
        env={name: expand(text) for name, text in server.env.items()},
        cwd=expand(server.cwd),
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
