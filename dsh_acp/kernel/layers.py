"""From ordered TOML layers to rows. A later layer patches a row by its id.

Tables merge key by key; any other value, a list included, replaces the earlier one. The exception
is a setting that its row names in `additive`: later layers can only add to the lists in it.
"""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct, field

from dsh_acp.kernel.errors import ConfigError

_KINDS_OF_VALUE = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in square brackets",
    "object": "a table",
}


class Layer(Struct, frozen=True):
    origin: str
    """The file, or words such as "the environment". A relative `use` starts beside the file."""
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(str(path), tomllib.loads(path.read_text("utf-8-sig")))
        except UnicodeDecodeError:
            raise ConfigError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
            raise ConfigError(f"{path} cannot be read: {error}") from None

    def tables(self, key: str) -> dict[str, dict[str, Any]]:
        """The tables `[key.*]`."""
        tables = self.values.get(key, {})
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise ConfigError(f"{self.origin}: `{key}` takes tables, such as [{key}.name].")
        return tables


class Row(Struct, frozen=True):
    """One plugin in the tree, with its settings."""

    id: str
    use: Any = None
    """A module, a `.py` file or an entry point, by name; or the plugin itself."""
    enabled: bool = True
    required: bool = False
    """Whether a failure of this row is fatal. Otherwise the program runs without it."""
    scope: str = "session"
    additive: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """The layer that set each value, by dotted key."""
    in_subagents: bool = True
    """Whether a subagent's session mounts this row too."""

    def origin(self, key: str = "use") -> str:
        """The last layer that set `key` or something inside it."""
        found = [at for name, at in self.origins.items() if f"{name}.".startswith(f"{key}.")]
        return found[-1] if found else next(reversed(self.origins.values()), "code")

    def describe(self, problem: str, key: str = "use") -> str:
        return f"Plugin `{self.id}` ({self.origin(key)}): {problem}"


def merge(layers: Iterable[Layer]) -> dict[str, Row]:
    """The rows that the layers' `[plugins.*]` tables add up to, in order of first mention."""
    tables: dict[str, dict[str, Any]] = {}
    origins: dict[str, dict[str, str]] = {}
    for layer in layers:
        for id, patch in layer.tables("plugins").items():
            table = tables.setdefault(id, {})
            additive = table.get("additive")  # `_row` reports one of the wrong type
            added = {
                key: _append_lists(table[key], patch[key])
                for key in ("additive", *(map(str, additive) if isinstance(additive, list) else ()))
                if key in table and key in patch
            }
            _patch(table, patch | added, origins.setdefault(id, {}), layer.origin)
    return {id: _row(id, table, origins[id]) for id, table in tables.items()}


def in_plain_words(problem: str) -> str:
    """Reword msgspec's complaint about a value's type for someone who writes TOML."""
    wrong = re.fullmatch(r"Expected `([\w |]+)`, got `(\w+)` - at `\$\.(.+)`", problem)
    if wrong is None:
        return problem
    wanted = [_KINDS_OF_VALUE.get(kind, kind) for kind in wrong[1].split(" | ") if kind != "null"]
    given = _KINDS_OF_VALUE.get(wrong[2], f"a {wrong[2]}")
    return f"`{wrong[3]}` must be {' or '.join(wanted)}, but is {given}."


def _append_lists(old: Any, new: Any) -> Any:
    """`new`, with each list appended to the list at the same key in `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _append_lists(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) and isinstance(new, list) else new


def _patch(
    table: dict[str, Any], patch: dict[str, Any], origins: dict[str, str], origin: str, at: str = ""
) -> None:
    for key, value in patch.items():
        if isinstance(value, dict):
            if not isinstance(table.get(key), dict):
                table[key] = {}
            _patch(table[key], value, origins, origin, f"{at}{key}.")
        else:
            table[key] = value
            origins.pop(at + key, None)
            origins[at + key] = origin


def _row(id: str, table: dict[str, Any], origins: dict[str, str]) -> Row:
    own_keys: list[str] = ["use", "enabled", "required", "scope", "additive", "in_subagents"]
    own = {key: table.pop(key) for key in own_keys if key in table}
    try:
        return msgspec.convert({**own, "id": id, "settings": table, "origins": origins}, Row)
    except msgspec.ValidationError as error:
        key = str(error).rpartition("$.")[2].rstrip("`")
        problem = in_plain_words(str(error))
        raise ConfigError(Row(id, origins=origins).describe(problem, key)) from None
