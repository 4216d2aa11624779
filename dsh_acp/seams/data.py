"""The form that data takes in the log and on every wire."""

import json
from typing import Any

import msgspec
from msgspec import Struct

Json = dict[str, Any]

_encoder = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), check_circular=False, allow_nan=False
)


class Data(Struct, frozen=True, omit_defaults=True):
    """An immutable value. A field at its default is left out of the JSON."""


def encode(value: object) -> bytes:
    """One line of JSON. A lone surrogate, which Neovim and providers refuse, becomes "?"."""
    plain = msgspec.to_builtins(value)
    try:
        text = _encoder.encode(plain)
    except ValueError:  # JSON has no infinity, which is how `1e999` is read
        text = _encoder.encode(json.loads(json.dumps(plain), parse_constant=lambda _: None))
    return text.encode(errors="replace")
