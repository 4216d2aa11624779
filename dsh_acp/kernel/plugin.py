"""What a plugin is, and how a row's `use` and settings become one.

A plugin is a module, or any object, with these attributes. Only `apply` is required.

    needs = (Tools,)          services it cannot run without
    wants = (Commands,)       services it uses if they exist
    provides = (Files,)       services it may provide; also listing one in `needs` wraps it
    class Settings(Table)     what its row may set; it may also be a pydantic model
    def apply(ctx, settings)  registers things and does no I/O; `settings` only with the class
"""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from msgspec import Struct

from dsh_acp.kernel.context import Key
from dsh_acp.kernel.errors import ConfigError, Failure
from dsh_acp.kernel.layers import Row
from dsh_acp.kernel.settings import Table, convert

ENTRY_POINTS = "dsh_acp.plugins"
COMPANIONS = (".js", ".css")
"""A file with a plugin file's name and one of these endings is a part of that plugin."""


class Plugin(Struct, frozen=True):
    apply: Callable[..., None]
    needs: tuple[Key[Any], ...] = ()
    wants: tuple[Key[Any], ...] = ()
    provides: tuple[Key[Any], ...] = ()
    Settings: type[Any] | None = None

    @classmethod
    def load(cls, row: Row) -> Self:
        try:
            source = _find(row) if isinstance(row.use, str) else row.use
        except (Exception, SystemExit) as error:
            problem = f"cannot load `{row.use}`: {Failure.of(error)}"
            if isinstance(error, ModuleNotFoundError):
                problem += _advice_on_missing_module(row)
            raise ConfigError(row.describe(problem)) from error
        if not hasattr(source, "apply"):
            raise ConfigError(row.describe(f"`{row.use}` has no function `apply(ctx)`."))
        declared: dict[str, Any] = {n: getattr(source, n, None) for n in cls.__struct_fields__}
        if mistake := _mistake_in(declared):
            raise ConfigError(row.describe(mistake))
        return cls(**{name: value for name, value in declared.items() if value})

    def settings(self, row: Row) -> Any:
        kind: Any = self.Settings or Table
        if hasattr(kind, "model_fields"):
            from dsh_acp.kernel.pydantic_settings import validate

            return validate(kind, row)
        return convert(kind, row)


def _advice_on_missing_module(row: Row) -> str:
    if (Path(row.origin()).parent / f"{row.use}.py").expanduser().is_file():
        return f'. To load the file, write `use = "{row.use}.py"`.'
    return f". A plugin can import only what is installed beside dsh-acp, in {sys.prefix}."


def _mistake_in(declared: dict[str, Any]) -> str | None:
    if inspect.iscoroutinefunction(declared["apply"]):
        return "`apply` cannot be async. Start async work with `ctx.spawn`."
    for name in ("needs", "wants", "provides"):
        keys = declared[name] or ()
        if not isinstance(keys, tuple | list) or not all(map(callable, keys)):
            return f"`{name}` must be a tuple of services, such as `(Tools,)`."
    settings = declared["Settings"] or Table
    if not hasattr(settings, "__struct_fields__") and not hasattr(settings, "model_fields"):
        return "`Settings` must be a subclass of `dsh_acp.kernel.Table`, or a pydantic model."
    return None


def _find(row: Row) -> object:
    name: str = row.use
    if name.endswith(".py"):
        return _run_file(Path(row.origin()).parent / Path(name).expanduser())
    if "." not in name:
        # Reading every installed package's metadata is slow, so only a bare name pays for it.
        from importlib.metadata import entry_points

        for entry_point in entry_points(group=ENTRY_POINTS, name=name):
            return entry_point.load()
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """The file as a module: the same one as last time, unless its text has changed."""
    companions = filter(Path.is_file, map(path.with_suffix, COMPANIONS))
    source = [file.read_bytes() for file in (path, *companions)]
    name = str(path.resolve().with_suffix(""))
    module = sys.modules.get(name)
    if module is None or vars(module).get("__source__") != source:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        vars(module)["__source__"] = None  # marks a plugin file, also while it loads
        exec(compile(source[0], path, "exec"), vars(module))
        vars(module)["__source__"] = source
    return module
