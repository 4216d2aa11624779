"""Lists the public Python API, a name to a line, each followed by its parameters or fields.

A name is a function, a class, a method, an attribute, a constant or a type alias. What an alias
stands for has lines of its own, such as `seams.events.ToolKind|read`.
"""

import ast
import inspect
import logging
import pkgutil
import textwrap
import types
import typing
from importlib import import_module

import dsh_acp.seams


def public_api():
    """The names that each public module offers as its own."""
    seams = [module.name for module in pkgutil.iter_modules(dsh_acp.seams.__path__)]
    api = {}
    for short in ("kernel", "sdk", "testing", *(f"seams.{seam}" for seam in _public(seams))):
        module = import_module(f"dsh_acp.{short}")
        for name in _public(exported_by(module)):
            api.update(describe(f"{short}.{name}", getattr(module, name)))
    return api


def still_offered(names):
    """What can be reached under these names, even if it is now imported or inherited there."""
    api = {}
    for name in dict.fromkeys(map(_top_level, names)):
        module, _, attribute = name.rpartition(".")
        try:
            value = getattr(import_module(f"dsh_acp.{module}"), attribute)
        except (ModuleNotFoundError, AttributeError):
            continue
        api.update(describe(name, value, with_inherited=True))
    return api


def broken(released, now):
    """The released names that are gone, or whose parameters no longer begin as they did."""
    return [
        name
        for name, parameters in released.items()
        if name not in now or now[name][: len(parameters)] != parameters
    ]


def exported_by(module):
    if hasattr(module, "__all__"):
        return module.__all__
    names = []
    for statement in ast.parse(inspect.getsource(module)).body:
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.append(statement.name)
            case ast.Assign(targets):
                names += [node.id for target in targets for node in _assigned(target, ast.Name)]
            case ast.AnnAssign(ast.Name(name)):
                names.append(name)
            case ast.ImportFrom():
                is_own_part = f"{statement.module}.".startswith(f"{module.__name__}.")
                for alias in statement.names:
                    if is_own_part or alias.asname == alias.name:
                        names.append(alias.asname or alias.name)
    plumbing = (logging.Logger, typing.TypeVar, typing.ParamSpec)
    return [name for name in names if not isinstance(getattr(module, name), plumbing)]


def describe(name, value, with_inherited=False):
    if typing.get_origin(value):
        yield name, []
        for choice in _choices(value):
            yield f"{name}|{choice}", []
    elif inspect.isroutine(value):
        yield name, _parameters(value)
    else:
        yield name, list(getattr(value, "__struct_fields__", ()))
        for owner in getattr(value, "__mro__", ()):
            is_shown = with_inherited or owner is value or owner.__name__.startswith("_")
            if is_shown and _package_of(owner) == _package_of(value) != "builtins":
                yield from _members(name, value, owner)


def _members(name, cls, owner):
    if inspect.isfunction(vars(owner).get("__init__")):
        yield f"{name}.__init__", _parameters(cls.__init__)
    fields = getattr(cls, "__struct_fields__", ())
    members = [*vars(owner), *inspect.get_annotations(owner), *_set_on_self(owner)]
    for member in _public(members):
        if member not in fields:
            value = getattr(cls, member, None)
            yield f"{name}.{member}", _parameters(value) if inspect.isroutine(value) else []


def _set_on_self(cls):
    """The attributes that its methods give an instance, which only the source shows."""
    methods = filter(inspect.isfunction, vars(cls).values())
    for method in methods:
        if method.__code__.co_filename.startswith("<"):  # generated, as a dataclass's are
            continue
        tree = ast.parse(textwrap.dedent(inspect.getsource(method)))
        for node in _assigned(tree, ast.Attribute):
            if isinstance(node.value, ast.Name) and node.value.id == "self":
                yield node.attr


def _assigned(tree, kind):
    nodes = (node for node in ast.walk(tree) if isinstance(node, kind))
    return [node for node in nodes if isinstance(node.ctx, ast.Store)]


def _choices(alias):
    origin, arguments = typing.get_origin(alias), typing.get_args(alias)
    if origin is typing.Literal:
        return [str(value).replace(" ", "_") for value in arguments]
    if origin in (typing.Union, types.UnionType):
        return [choice for part in arguments for choice in _choices(part) or [part.__name__]]
    return []


def _parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def _public(names):
    return [name for name in names if not name.startswith("_")]


def _top_level(name):
    """`seams.tools.Tool` for `seams.tools.Tool.run`."""
    parts = name.partition("|")[0].split(".")
    return ".".join(parts[: 3 if parts[0] == "seams" else 2])


def _package_of(cls):
    return cls.__module__.partition(".")[0]
