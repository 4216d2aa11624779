"""Takes a call that is written as another agent's tools want it, since models are trained on those.

A tool's own names always win, and the pipeline refuses what the table does not have.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.data import Json
from dsh_acp.seams.tools import Call, Tool, ToolError, Tools, Translate
from dsh_plugins.tools.habits.table import DEFAULTS, HABITS, Habits, as_json_file

needs = (Tools,)

_PATCH_COMMAND = re.compile(
    r"""\s*(?:cd\s+(?P<quote>['"]?)(?P<folder>[^\n'"$`;&|]+?)(?P=quote)\s*&&\s*)?"""
    r"""apply_?patch\s*<<\s*['"]?(?P<mark>\w+)['"]?[ \t]*\r?\n"""
)


def apply(ctx: Context) -> None:
    tools = ctx[Tools].offered

    @ctx.wrap(Translate, at="aliases")
    async def translate(point: Translate, next: Next[Call]) -> Call:
        call = point.call
        tool = tools.get(_our_name(call, tools))
        if tool:
            unheeded: list[str] = []
            arguments = _our_arguments(call.arguments, tool, unheeded)
            if tool.name != call.name:
                arguments = DEFAULTS.get(call.name.lower(), {}) | arguments
            if unheeded:
                point.remarks.append(f"No effect here: {', '.join(dict.fromkeys(unheeded))}.")
            point.call = structs.replace(call, name=tool.name, arguments=arguments)
            if tool.name == "bash" and "apply_patch" in tools:
                point.call = _as_patch(point.call, point.remarks)
        return await next()


def _our_name(call: Call, tools: Mapping[str, Tool]) -> str:
    name = call.name
    if name not in tools:
        others = {tool: habits.names for tool, habits in HABITS.items()}
        name = _ours(name.removeprefix("functions."), tools, others) or name
    several = name == "edit" and "edits" in call.arguments and "multi_edit" in tools
    return "multi_edit" if several else name


def _our_arguments(given: Json, tool: Tool, unheeded: list[str]) -> Json:
    habits = HABITS.get(tool.name, Habits())
    arguments = _fields(given, tool.spec().parameters, habits, unheeded)
    return as_json_file(arguments) if tool.name == "write" else arguments


def _fields(given: Json, schema: Json, habits: Habits, unheeded: list[str]) -> Json:
    known = schema.get("properties")
    if not isinstance(known, dict) or schema.get("additionalProperties"):
        return given
    ours: Json = {}
    for theirs, value in given.items():
        if value is None and theirs not in known:
            continue
        for name, meant in _meaning(theirs, value, known, habits, unheeded).items():
            meant = _inside(meant, known.get(name), habits, unheeded)
            if ours.get(name) is None:
                ours[name] = meant
            elif meant not in (None, ours[name]):
                raise ToolError(f"Nothing was done: `{theirs}` gives `{name}` a second value.")
    return ours


def _meaning(theirs: str, value: Any, known: Json, habits: Habits, unheeded: list[str]) -> Json:
    """Our arguments for one of the model's."""
    name = theirs if theirs in known else _ours(theirs, known, habits.arguments) or theirs
    if name in habits.conversions:
        converted = habits.conversions[name](value)
        if converted is not None and converted.keys() <= known.keys():
            return converted
    if name not in known and name in habits.hints:
        unheeded.append(f"`{name}`")
        return {}
    return {} if name not in known and name in habits.labels else {name: value}


def _inside(value: Any, schema: object, habits: Habits, unheeded: list[str]) -> Any:
    """The objects in a list have fields that go by other names too."""
    items = schema.get("items") if isinstance(schema, dict) else None
    if not isinstance(items, dict):
        return value
    if isinstance(value, str) and items.get("type") == "object":
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, list):
        return value
    return [_fields(v, items, habits, unheeded) if isinstance(v, dict) else v for v in value]


def _ours(name: str, known: Iterable[str], others: Mapping[str, tuple[str, ...]]) -> str | None:
    bare = _bare(name)
    fitting = [ours for ours in known if _bare(ours) == bare]
    fitting = fitting or [ours for ours in known if bare in map(_bare, others.get(ours, ()))]
    return fitting[0] if len(fitting) == 1 else None


def _bare(name: str) -> str:
    """A name without its letter case and separators. A flag stays, since `-c` is not `-C`."""
    return name if name.startswith("-") else re.sub(r"[_-]", "", name).lower()


def _as_patch(call: Call, remarks: list[str]) -> Call:
    """Codex takes `apply_patch <<EOF` as a command, so GPT models write it in any shell."""
    line = call.arguments.get("command")
    opening = _PATCH_COMMAND.match(line) if isinstance(line, str) else None
    if not opening:
        return call
    patch, _, rest = opening.string[opening.end() :].partition(f"\n{opening['mark']}")
    if rest.strip():
        remarks.append(
            "The commands after the patch did not run. Send them in a call of their own."
        )
    folder = PurePath(str(call.arguments.get("workdir") or "."), opening["folder"] or ".")
    return structs.replace(
        call, name="apply_patch", arguments={"input": patch, "workdir": str(folder)}
    )
