"""From a row's values to its plugin's `Settings`, or to what is wrong with them."""

import re
from typing import Any

import msgspec
from msgspec import Struct, structs

from dsh_acp.kernel.errors import ConfigError, Failure, did_you_mean
from dsh_acp.kernel.layers import Row, in_plain_words


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a plugin's `Settings`, and of the tables inside them."""


def convert(kind: type[Table], row: Row) -> Any:
    try:
        return msgspec.convert(row.settings, kind)
    except msgspec.ValidationError as error:
        problem = str(error)
    except Exception as error:
        problem = f"its `Settings` class is broken: {Failure.of(error)}"
    place = re.search(r"at `\$\.([\w.]+)", problem)
    key = place[1] if place else ""
    if unknown := re.search(r"unknown field `(.*?)`", problem):
        key = key or unknown[1]
        where = f" in `{place[1]}`" if place else ""
        known = [*(name for name, _ in _fields(kind)), "use", "enabled"]
        hint = did_you_mean(unknown[1], known) or " A top-level key goes above the first table."
        problem = f"unknown setting `{unknown[1]}`{where}.{hint}"
    elif wrong := re.fullmatch(r"Invalid enum value (.*) - at `.*\.(\w+)`", problem):
        choices = _choices(kind, wrong[2])
        respelled = _respelled(row.settings, wrong[2], choices)
        if respelled != row.settings:
            return convert(kind, structs.replace(row, settings=respelled))
        problem = f"`{wrong[2]}` cannot be {wrong[1]}. Choose from: {', '.join(choices)}."
    raise ConfigError(row.describe(in_plain_words(problem), key))


def _fields(kind: type[Table]) -> list[tuple[str, Any]]:
    """The name and schema of each setting, at any depth."""
    _, tables = msgspec.json.schema_components([kind], schema_hook=lambda _: {"type": "string"})
    return [field for table in tables.values() for field in table.get("properties", {}).items()]


def _choices(kind: type[Table], setting: str) -> list[str]:
    schemas = (schema for name, schema in _fields(kind) if name == setting)
    forms = (form for schema in schemas for form in schema.get("anyOf", [schema]))
    return [str(choice) for form in forms for choice in form.get("enum", ())]


def _respelled(table: dict[str, Any], setting: str, choices: list[str]) -> dict[str, Any]:
    """A copy of the table in which the setting, at any depth, has the letter case of its choice."""
    respelled = dict(table)
    for key, value in table.items():
        if isinstance(value, dict):
            respelled[key] = _respelled(value, setting, choices)
        elif key == setting and isinstance(value, str):
            alike = {choice for choice in choices if choice.lower() == value.lower()}
            if len(alike) == 1:
                respelled[key] = alike.pop()
    return respelled
