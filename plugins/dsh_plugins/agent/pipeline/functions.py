"""Python functions as tools: the signature is the schema, and the docstring is the description."""

import inspect
import json
import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, get_args, get_type_hints

import msgspec
from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import ToolKind
from dsh_acp.seams.messages import ToolSpec
from dsh_acp.seams.tools import Call, Intent, Tool, ToolError
from dsh_plugins.agent.pipeline.outcomes import outcome_of

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
"""What every provider takes."""


class _Shape(Struct, frozen=True):
    spec: ToolSpec
    read: Callable[[Json], Json]
    """Checks and converts the arguments, or raises `ValueError`."""
    call_parameters: list[str]
    prepares: bool


class _Function:
    """A tool's function as a cache key, so that sessions' equal closures share a schema."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        inner = inspect.unwrap(function)
        self._code = inner.__code__
        defaults = inner.__defaults__, inner.__kwdefaults__
        self._looks = function.__name__, function.__doc__, inner.__annotations__, defaults

    def __hash__(self) -> int:
        return id(self._code)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Function)
            and other._code is self._code
            and other._looks == self._looks
        )


def tool_from(function: Callable[..., Any], kind: ToolKind, title: str, effect: str) -> Tool:
    if not _NAME.fullmatch(getattr(function, "__name__", "")):
        raise Failure(
            f"{function!r} cannot be a tool. Define a function whose name has at most 64 ASCII "
            "letters, digits and underscores."
        )
    if kind not in get_args(ToolKind):
        raise Failure(f"a tool's `kind` is one of: {', '.join(get_args(ToolKind))}.")
    its_shape = cache(lambda: _shape(_Function(function)))

    async def prepare(call: Call) -> Intent:
        shape = its_shape()
        # Models write null for "not given", and sometimes a number as a string.
        given = {name: value for name, value in call.arguments.items() if value is not None}
        try:
            arguments = shape.read(given)
        except (ValueError, msgspec.ValidationError) as error:
            raise ToolError(f"Bad arguments for `{call.name}`: {error}") from None
        arguments |= dict.fromkeys(shape.call_parameters, call)
        if not shape.prepares:
            run = partial(outcome_of, partial(function, **arguments))
            return Intent(title or call.name, run, effect=effect)
        prepared = function(**arguments)
        intent: Intent = await prepared if inspect.isawaitable(prepared) else prepared
        return intent

    return Tool(function.__name__, kind, lambda: its_shape().spec, prepare)


@lru_cache(maxsize=256)
def _shape(key: _Function) -> _Shape:
    function = key.function
    hints = get_type_hints(function, include_extras=True)
    declared = inspect.signature(function).parameters
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in declared.values()):
        raise Failure("a tool cannot take `*args` or `**kwargs`. Name each parameter.")
    fields = [
        (name, hints.get(name, Any), ... if p.default is p.empty else p.default)
        for name, p in declared.items()
        if hints.get(name) is not Call
    ]
    schema, definitions, read = _reader(fields)
    parameters = json.loads(encode(_plain(schema, definitions)))
    spec = ToolSpec(function.__name__, " ".join((function.__doc__ or "").split()), parameters)
    calls = [name for name, hint in hints.items() if hint is Call]
    return _Shape(spec, read, calls, hints.get("return") is Intent)


def _reader(fields: list[tuple[str, Any, Any]]) -> tuple[Json, Json, Callable[[Json], Json]]:
    """The schema, its definitions, and the function that checks a call's arguments."""
    if "pydantic" in sys.modules:
        from dsh_plugins.agent.pipeline import pydantic_arguments

        if pydantic_arguments.are_used_in(fields):
            return pydantic_arguments.reader(fields)
    described = [(name, kind, msgspec.NODEFAULT if d is ... else d) for name, kind, d in fields]
    arguments = msgspec.defstruct("Arguments", described, kw_only=True)
    (schema,), definitions = msgspec.json.schema_components(
        [arguments], ref_template="{name}", schema_hook=_refuse_type
    )

    def read(given: Json) -> Json:
        return msgspec.structs.asdict(msgspec.convert(given, arguments, strict=False))

    return schema, definitions, read


def _refuse_type(kind: type) -> Json:
    raise Failure(
        f"a parameter cannot be a `{kind.__name__}`. Use what JSON has, a dataclass or a pydantic "
        "model. For a path, take `str`."
    )


def _plain(schema: Json, definitions: Json) -> Json:
    """The schema without references, titles and nulls, which cost tokens and trip some servers."""
    plain = dict(schema)
    choices = [choice for choice in plain.pop("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        plain = choices[0] | plain
    elif choices:
        plain["anyOf"] = [_plain(choice, definitions) for choice in choices]
    if "$ref" in plain:
        name = plain.pop("$ref")
        plain = definitions[name] | plain
        definitions = definitions | {name: {"type": "object"}}  # where it holds itself
    if "properties" in plain:
        plain["properties"] = {k: _plain(v, definitions) for k, v in plain["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(plain.get(key), dict):
            plain[key] = _plain(plain[key], definitions)
    if "enum" in plain and all(isinstance(value, str) for value in plain["enum"]):
        plain["type"] = "string"
    return {key: value for key, value in plain.items() if key != "title" and value is not None}
