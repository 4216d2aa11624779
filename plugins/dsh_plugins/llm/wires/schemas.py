"""A tool's schema in a form that providers take. MCP servers write any JSON Schema.

Fitting only widens a schema, and the tool itself still checks its arguments.
"""

from typing import Any

from dsh_acp.seams.data import Json

MAX_DEPTH = 10

_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINERS, "$ref", "not", "enum", "const")
_HOLD_SCHEMAS = (*_COMBINERS, "items", "prefixItems", "additionalProperties")
_HOLD_NAMED_SCHEMAS = ("properties", "$defs", "definitions")


def fitted(schema: Json) -> Json:
    if any(key in schema for key in _NOT_AT_THE_TOP):
        schema = _as_one_object(schema)
    # Groq refuses an empty `required`.
    return {key: value for key, value in _with_items(schema).items() if key != "required" or value}


def _as_one_object(schema: Json) -> Json:
    """Anthropic and OpenAI want a plain object at the top, so its alternatives become words."""
    flattener = _Flattener(schema)
    properties, required = flattener.fields(schema, MAX_DEPTH)
    kept = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    if flattener.choices:
        kept["description"] = " ".join(
            [str(kept.get("description", "")), *flattener.choices]
        ).strip()
    return kept | {"type": "object", "properties": properties, "required": required}


class _Flattener:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._referenced: dict[str, tuple[Json, list[str]]] = {}
        self.choices: list[str] = []

    def fields(self, schema: object, depth: int) -> tuple[Json, list[str]]:
        """The properties of all its branches, and the names that every branch requires."""
        if not isinstance(schema, dict) or not depth:
            return {}, []
        own = schema.get("properties")
        properties = dict(own) if isinstance(own, dict) else {}
        required = [name for name in _list(schema.get("required")) if isinstance(name, str)]
        parts = [self.fields(part, depth - 1) for part in _list(schema.get("allOf"))]
        if isinstance(schema.get("$ref"), str):
            parts.append(self._follow(schema["$ref"], depth - 1))
        for key in ("anyOf", "oneOf"):
            branches = [self.fields(branch, depth - 1) for branch in _list(schema.get(key))]
            if branches:
                parts.append(self._either(branches))
        for more, needed in parts:
            properties = more | properties
            required += needed
        return properties, list(dict.fromkeys(required))

    def _either(self, branches: list[tuple[Json, list[str]]]) -> tuple[Json, list[str]]:
        forms: dict[str, list[Any]] = {}
        for properties, _ in branches:
            for name, form in properties.items():
                if form not in forms.setdefault(name, []):
                    forms[name].append(form)
        sets = [required for _, required in branches]
        common = [name for name in sets[0] if all(name in other for other in sets)]
        if all(required != common for required in sets):
            listed = " or ".join(f"({', '.join(required)})" for required in sets)
            self.choices.append(f"Give {listed}.")
        merged = {name: one[0] if len(one) == 1 else {"anyOf": one} for name, one in forms.items()}
        return merged, common

    def _follow(self, reference: str, depth: int) -> tuple[Json, list[str]]:
        if reference not in self._referenced:
            self._referenced[reference] = {}, []  # which ends a circle
            target: object = self._root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            self._referenced[reference] = self.fields(target, depth)
        return self._referenced[reference]


def _with_items(schema: Any) -> Any:
    """OpenAI and Gemini refuse an array that has no `items`."""
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            copy[key] = _with_items(value)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _with_items(inner) for name, inner in value.items()}
    if schema.get("type") == "array" or "array" in _list(schema.get("type")):
        copy.setdefault("items", {})
    return copy


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
