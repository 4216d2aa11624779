"""A session's options and commands, in the protocol's words."""

from dsh_acp.kernel import Scope
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.data import Json
from dsh_acp.seams.options import Choice, Options


def config_options(options: Options, key: str) -> list[Json]:
    """`key` is what this version of the protocol calls an option's id."""
    return [
        {
            key: option.id,
            "name": option.name,
            "type": "select",
            "currentValue": options.get(option.id),
            "options": [_choice(choice, "value") for choice in choices],
        }
        | ({"category": option.category} if option.category else {})
        for option in options.offered.values()
        if (choices := option.choices())
    ]


def modes(options: Options) -> Json:
    """The mode picker in its older form, which some clients still read."""
    if not (mode := options.offered.get("mode")):
        return {}
    choices = [_choice(choice, "id") for choice in mode.choices()]
    return {"modes": {"currentModeId": options.get("mode"), "availableModes": choices}}


def commands(scope: Scope) -> list[SlashCommand]:
    table = scope.get(Commands)
    return list(table.offered.values()) if table else []


def _choice(choice: Choice, key: str) -> Json:
    described = {"description": choice.description} if choice.description else {}
    return {key: choice.value, "name": choice.name, **described}
