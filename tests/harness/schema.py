"""Checks every frame that an agent sent against the protocol's own JSON Schema.

The schema comes from npm, so this is on only when ACP_SDK names that package's folder, as it does
in `make interop` and in CI.
"""

import json
import os
from functools import cache
from pathlib import Path

UNSTABLE = ("session/fork",)


def check(editor):
    assert not editor.noise, "something that is not protocol reached stdout"
    if "ACP_SDK" not in os.environ:
        return
    frames = [frame for _, frame in editor.received]
    versions = (frame.get("result", {}).get("protocolVersion") for frame in frames)
    version = next(filter(None, versions), 1)
    for frame in frames:
        assert frame["jsonrpc"] == "2.0"
        if "error" in frame:
            _validator(f"v{version}/schema", "Error").validate(frame["error"])
        elif "result" in frame:
            if method := editor.methods.get(frame["id"]):
                validate(version, method, "Response", frame["result"])
        else:
            kind = "Request" if "id" in frame else "Notification"
            validate(version, frame["method"], kind, frame["params"])


def validate(version, method, kind, value):
    file = f"v{version}/schema" + ".unstable" * (method in UNSTABLE)
    [name] = [
        name
        for name, definition in _definitions(file).items()
        if definition.get("x-method") == method and name.endswith(kind)
    ]
    _validator(file, name).validate(value)
    definitions = _definitions(f"v{version}/schema.unstable")
    assert value.keys() <= _fields(definitions[name], definitions), f"{name} has a field of our own"


def _fields(schema, definitions):
    """The schema allows any field, but the protocol keeps our own to `_meta`."""
    if "$ref" in schema:
        return _fields(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    fields = set(schema.get("properties", ()))
    for part in (*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        fields |= _fields(part, definitions)
    return fields


@cache
def _definitions(file):
    return json.loads(Path(os.environ["ACP_SDK"], f"schema/{file}.json").read_text())["$defs"]


@cache
def _validator(file, name):
    from jsonschema import Draft202012Validator  # slow to import, and seldom needed

    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions(file)})
