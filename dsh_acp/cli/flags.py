"""The flags that stand for a session's pickers."""

from argparse import ArgumentParser, Namespace

from dsh_acp.kernel import Layer

_OPTIONS = {
    "model": "the model, as provider/id",
    "mode": "read-only, plan, ask, auto or full-access",
    "preset": "standard, or another set of plugins",
}


def add_option_flags(parser: ArgumentParser) -> None:
    for name, meaning in _OPTIONS.items():
        parser.add_argument(f"--{name}", help=meaning)


def chosen_options(arguments: Namespace) -> dict[str, str]:
    return {name: value for name in _OPTIONS if (value := getattr(arguments, name))}


def flag_layers(arguments: Namespace) -> list[Layer]:
    return [Layer(f"--{name}", {name: value}) for name, value in chosen_options(arguments).items()]
