"""Print the tree of plugins that the config adds up to here, and which layer set each value."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import msgspec

import dsh_acp
from dsh_acp.boot import boot
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.flags import add_option_flags, flag_layers
from dsh_acp.cli.masking import masked
from dsh_acp.config import shorthands
from dsh_acp.kernel import ConfigError, Plugin, Row
from dsh_acp.seams.config import Config, Tree, WorkspaceConfig
from dsh_acp.seams.data import Json

_PACKAGE = f"{Path(dsh_acp.__file__).parent}/"
_BARE = re.compile(r"[\w-]+", re.ASCII)
_ROW_KEYS = {
    "use": {"type": "string", "description": "A .py file, a module or an entry point"},
    "enabled": {"type": "boolean"},
    "required": {"type": "boolean"},
    "in_subagents": {"type": "boolean"},
    "additive": {"type": "array", "items": {"type": "string"}},
    "scope": {"enum": ["session", "process"]},
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", default="acp", help="default: acp")
    add_option_flags(parser)
    parser.add_argument("--schema", action="store_true", help="print config.toml's JSON Schema")


async def main(arguments: Namespace) -> int:
    async with boot(arguments.profile, arguments.patch, flag_layers(arguments)) as scope:
        workspace = scope.get(WorkspaceConfig)
        layers = workspace.layers(Path.cwd()) if workspace else []
        tree = scope[Config].resolve(workspace=layers)
        if arguments.schema:
            trees = [*(scope[Config].resolve(preset, layers) for preset in tree.presets), tree]
            print(json.dumps(_schema({id: r for t in trees for id, r in t.rows.items()}), indent=1))
            return 0
    print(harmless("\n".join(_lines(tree))))
    problems = list(_problems(tree))
    for problem in problems:
        print(harmless(problem), file=sys.stderr)
    return int(bool(problems))


def _lines(tree: Tree) -> Iterator[str]:
    if tree.preset_is_default:
        yield "# A thread with a small local model gets another preset: see `--preset small`."
    yield f"preset = {json.dumps(tree.preset)}"
    for row in tree.rows.values():
        yield f"\n[plugins.{row.id}]"
        own = {key: getattr(row, key) for key in _ROW_KEYS if key in row.origins}
        for path, value in _leaves(own | row.settings):
            key = ".".join(name if _BARE.fullmatch(name) else json.dumps(name) for name in path)
            origin = row.origins[".".join(path)]
            shown = json.dumps(masked(key, value), ensure_ascii=False, default=str)
            yield f"{f'{key} = {shown}':58}  # {origin.replace(_PACKAGE, 'built in: ')}"


def _leaves(table: Json, *above: str) -> Iterator[tuple[tuple[str, ...], object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, *above, name)
        else:
            yield (*above, name), value


def _problems(tree: Tree) -> Iterator[str]:
    for row in tree.rows.values():
        try:
            if row.enabled:
                Plugin.load(row).settings(row)
        except ConfigError as error:
            yield str(error)


def _schema(rows: dict[str, Row]) -> Json:
    # Loading a plugin runs its code, which may be why the user has switched it off.
    rows = {id: row for id, row in rows.items() if row.enabled or row.origin().startswith(_PACKAGE)}
    kinds = {id: kind for id, row in rows.items() if (kind := Plugin.load(row).Settings)}
    models = {id: kinds.pop(id) for id in list(kinds) if hasattr(kinds[id], "model_fields")}
    references, definitions = msgspec.json.schema_components(list(kinds.values()))
    settings = {
        id: definitions[reference["$ref"].rpartition("/")[2]]["properties"]
        for id, reference in zip(kinds, references, strict=True)
    }
    for id, model in models.items():
        schema = model.model_json_schema(ref_template=f"#/$defs/{id}.{{model}}")
        definitions |= {f"{id}.{name}": inner for name, inner in schema.get("$defs", {}).items()}
        settings[id] = schema["properties"]
    definitions["plugins"] = {
        "type": "object",
        "properties": {id: _row_schema(settings.get(id, {})) for id in rows},
        "additionalProperties": {"type": "object", "properties": _ROW_KEYS, "required": ["use"]},
    }
    plugins, text = {"$ref": "#/$defs/plugins"}, {"type": "string"}
    short = {key: settings[id][key] for key, id in shorthands().items() if id in settings}
    preset = _table({"extends": text, "description": text, "plugins": plugins, **short})
    presets = {"type": "object", "additionalProperties": preset}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **_table({"preset": text, "presets": presets, "plugins": plugins, **short}),
        "$defs": definitions,
    }


def _row_schema(settings: Json) -> Json:
    """A row that names another plugin may have any settings."""
    properties = _ROW_KEYS | settings
    either = [{"required": ["use"]}, {"propertyNames": {"enum": list(properties)}}]
    return {"type": "object", "properties": properties, "anyOf": either}


def _table(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False}
