"""What differs between clients. Nothing else in the program asks which editor it is talking to."""

from typing import Any

from msgspec import Struct


class Traits(Struct, frozen=True):
    terminal: bool = False
    """Shows a command's output live, in a terminal that we feed."""
    first_line: int = 1
    """The number of a file's first line, in a location."""


def traits_of(info: Any, capabilities: Any) -> Traits:
    return Traits(
        terminal=bool(_at(capabilities, "_meta", "terminal_output")),
        first_line=0 if _at(info, "name") == "zed" else 1,
    )


def _at(value: Any, *keys: str) -> Any:
    """A nested field. Lua clients send an empty object as `[]`, so any level may be a list."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
