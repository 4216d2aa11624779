"""A tool's JSON Schema as a typed Python signature."""

import json
import keyword
import re
from typing import Any

from dsh_acp.seams.data import Json
from dsh_acp.seams.messages import ToolSpec

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

COMMAND_TOOL = "bash"
_RETURNS = {
    "read": (
        "str",
        "Here it returns plain text without line numbers: the whole file, unless you pass offset "
        "or limit. A folder gives a list.",
    ),
    "glob": ("list[str]", ""),
    "grep": ("list[str]", "Each match is path:line:text."),
    COMMAND_TOOL: (
        "str",
        "Returns stdout with stderr, and raises unless the exit status is 0. With check=False it "
        "returns {'output': str, 'exit_code': int}.",
    ),
}
"""The type that a function returns, and how that differs from what its tool shows a model."""


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"_{name}"


def stub(tool: ToolSpec) -> str:
    properties: Json = tool.parameters.get("properties", {})
    required = tool.parameters.get("required", ())
    returns, difference = _RETURNS.get(tool.name, ("str", ""))
    parameters, notes = [], [f"{tool.description} {difference}".strip()]
    for name, schema in properties.items():
        schema = schema if isinstance(schema, dict) else {}
        if identifier(name) == name:
            default = "" if name in required else f" = {schema.get('default')!r}"
            parameters.append(f"{name}: {_type(schema)}{default}")
        else:
            notes.append(f"Also takes **{{{name!r}: {_type(schema)}}}.")
        if "description" in schema:
            notes.append(f"{name}: {schema['description']}.")
    signature = ", ".join(["*", *parameters]) if parameters else ""
    docstring = json.dumps(" ".join(notes), ensure_ascii=False)
    return f"async def {identifier(tool.name)}({signature}) -> {returns}:\n    {docstring}"


def _type(schema: Any) -> str:
    match schema:
        case {"enum": list(values)}:
            return f"Literal[{', '.join(map(repr, values))}]"
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return " | ".join(map(_type, choices))
        case {"type": list(kinds)}:
            return " | ".join(_type({**schema, "type": kind}) for kind in kinds)
        case {"type": "array"}:
            return f"list[{_type(schema.get('items'))}]"
        case {"properties": dict(properties)}:
            fields = ", ".join(f"{name!r}: {_type(value)}" for name, value in properties.items())
            return f"TypedDict[{{{fields}}}]"
        case {"type": str(kind)}:
            return _SCALARS.get(kind, "dict")
    return "Any"
