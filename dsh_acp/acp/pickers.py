"""A session's options and commands, in the protocol's words."""

from dsh_acp.kernel import Scope
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.data import Json
from dsh_acp.seams.options import Choice, Options


def config_options(options: Options) -> list[Json]:
    return [
        {
            "id": option.id,
            "name": option.name,
            "type": "select",
            "currentValue": options.get(option.id),
            "options": [_choice(choice, "value") for choice in choices],
        }
        | ({"category": option.category} if option.category else {})
        for option in options.offered.values()
        if (choices := option.choices())
    ]


def session_state(options: Options) -> Json:
    """The pickers, with the mode also in the older form that some clients still read."""
    state: Json = {"configOptions": config_options(options)}
    if mode := options.offered.get("mode"):
        modes = [_choice(choice, "id") for choice in mode.choices()]
        state["modes"] = {"currentModeId": options.get("mode"), "availableModes": modes}
    return state


def available_commands(scope: Scope) -> list[Json]:
    commands = scope.get(Commands)
    return [
        {"name": command.name, "description": command.description}
        | ({"input": {"hint": command.hint}} if command.hint else {})
        for command in (commands.offered.values() if commands else ())
    ]


def _choice(choice: Choice, key: str) -> Json:
    described = {"description": choice.description} if choice.description else {}
    return {key: choice.value, "name": choice.name, **described}
