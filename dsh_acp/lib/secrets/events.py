"""Masks an event on its way into the log. Requests, cards and exports are all made from the log."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from dsh_acp.lib.secrets import known
from dsh_acp.seams import events
from dsh_acp.seams.messages import AssistantMessage

T = TypeVar("T")

UNMASKED = frozenset(
    {events.Chunk, events.Replied}  # the model's own words, which its provider may have signed
    | {events.StepStarted, events.StepEnded, events.TurnStarted, events.ToolStarted}
    | {events.RequestSent, events.Usage, events.OptionSet, events.SetupNoted}
)
"""The kinds of event that hold no text from outside."""


def masked(value: T) -> T:
    """The value with every known secret in it masked. It is the same object if it holds none."""
    try:
        if not known().may_be_in(msgspec.msgpack.encode(value)):
            return value
    except (UnicodeError, OverflowError):  # a lone surrogate, or a number of over 64 bits
        pass
    new: T = _masked(value)
    return value if new == value else new


def _masked(value: Any) -> Any:
    if isinstance(value, str):
        return known().mask(value)
    if isinstance(value, Struct) and not isinstance(value, AssistantMessage):
        return structs.replace(value, **{k: _masked(v) for k, v in structs.asdict(value).items()})
    if isinstance(value, dict):
        return {_masked(key): _masked(inner) for key, inner in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map(_masked, value))
    return value
