"""A session's options and commands, in the protocol's words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsh_acp.kernel import Scope
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.options import Choice, Options

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared


def by_id(options: Options) -> dict[str, shared.Picker]:
    """The pickers of the options that have something to choose from, by the option's id."""
    pickers: dict[str, shared.Picker] = {}
    for option in options.offered.values():
        choices = option.choices()
        if not choices:
            continue
        picker: shared.Picker = {
            "name": option.name,
            "type": "select",
            "currentValue": options.get(option.id),
            "options": [{"value": choice.value, **labelled(choice)} for choice in choices],
        }
        if option.category:
            picker["category"] = option.category
        pickers[option.id] = picker
    return pickers


def commands(scope: Scope) -> list[SlashCommand]:
    table = scope.get(Commands)
    return list(table.offered.values()) if table else []


def labelled(choice: Choice) -> shared.Labelled:
    if choice.description:
        return {"name": choice.name, "description": choice.description}
    return {"name": choice.name}
