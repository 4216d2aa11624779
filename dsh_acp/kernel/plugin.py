"""What a plugin is, and how a row's `use` and settings become one.

A plugin is a module, or any object, with these attributes. Only `apply` is required.

    needs = (Tools,)          services it cannot run without
    wants = (Commands,)       services it uses if they exist
    provides = (Files,)       services it may provide; also listing one in `needs` wraps it
    class Settings(Table)     what its row may set
    def apply(ctx, settings)  registers things and does no I/O; `settings` only with the class
"""

import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import msgspec
from msgspec import Struct

from dsh_acp.kernel.context import Key
from dsh_acp.kernel.errors import ConfigError, Failure, did_you_mean
from dsh_acp.kernel.layers import Row

ENTRY_POINTS = "dsh_acp.plugins"


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a plugin's `Settings`, and of the tables inside them."""


class Plugin(Struct, frozen=True):
    apply: Callable[..., None]
    needs: tuple[Key[Any], ...] = ()
    wants: tuple[Key[Any], ...] = ()
    provides: tuple[Key[Any], ...] = ()
    Settings: type[Table] | None = None

    @classmethod
    def load(cls, row: Row) -> Self:
        try:
            source = _find(row) if isinstance(row.use, str) else row.use
        except (Exception, SystemExit) as error:
            problem = f"cannot load `{row.use}`: {Failure.of(error)}"
            raise ConfigError(row.describe(problem)) from error
        if not hasattr(source, "apply"):
            raise ConfigError(row.describe(f"`{row.use}` has no function `apply(ctx)`."))
        declared = {name: getattr(source, name, None) for name in cls.__struct_fields__}
        for name in ("needs", "wants", "provides"):
            if not isinstance(declared[name] or (), tuple | list):
                raise ConfigError(row.describe(f"`{name}` must be a tuple, such as `(Tools,)`."))
        return cls(**{name: value for name, value in declared.items() if value})

    def settings(self, row: Row) -> Table:
        kind = self.Settings or Table
        try:
            return msgspec.convert(row.settings, kind)
        except msgspec.ValidationError as error:
            problem = str(error)
        place = re.search(r"at `\$\.([\w.]+)", problem)
        key = place[1] if place else ""
        if unknown := re.search(r"unknown field `(.*?)`", problem):
            key = key or unknown[1]
            where = f" in `{place[1]}`" if place else ""
            known = [*_field_names(kind), "use", "enabled"]
            problem = f"unknown setting `{unknown[1]}`{where}.{did_you_mean(unknown[1], known)}"
        raise ConfigError(row.describe(problem, key))


def _field_names(kind: type[Table]) -> list[str]:
    _, tables = msgspec.json.schema_components([kind])
    return [name for table in tables.values() for name in table.get("properties", ())]


def _find(row: Row) -> object:
    name: str = row.use
    if name.endswith(".py"):
        return _run_file(Path(row.origin()).parent / Path(name).expanduser())
    if "." not in name:
        # Reading every installed package's metadata is slow, so only a bare name pays for it.
        metadata = importlib.import_module("importlib.metadata")
        for entry_point in metadata.entry_points(group=ENTRY_POINTS, name=name):
            return entry_point.load()
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """The file as a module: the same one as last time, unless its text has changed."""
    source = path.read_bytes()
    name = str(path.resolve().with_suffix(""))
    module = sys.modules.get(name)
    if module is None or vars(module).get("__source__") != source:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))
        vars(module)["__source__"] = source
    return module
