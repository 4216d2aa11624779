"""The flags that stand for a session's pickers, and those that limit a run."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from dsh_acp.kernel import Layer

# The preset is chosen first, since it may set the others.
_OPTIONS = {
    "preset": "standard, or another set of plugins",
    "model": "the model, as provider/id",
    "mode": "read-only, plan, ask, auto or full-access",
    "thinking": "the depth of thinking, such as high",
}


def add_option_flags(parser: ArgumentParser) -> None:
    for name, meaning in _OPTIONS.items():
        parser.add_argument(f"--{name}", help=meaning)


def add_limit_flags(parser: ArgumentParser, what: str) -> None:
    add = parser.add_argument
    add("--max-cost", type=amount, metavar="DOLLARS", help=f"stop when {what} has spent that much")
    add("--max-steps", "--max-turns", type=count, metavar="N", help="stop a turn after N requests")
    add("--timeout", type=amount, metavar="SECONDS", help=f"stop when {what} has taken that long")


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("it must be 1 or more")
    return int(text)


def amount(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError("it must be a number above 0")
    return float(text)


def chosen_options(arguments: Namespace) -> dict[str, str]:
    return {name: value for name in _OPTIONS if (value := getattr(arguments, name))}


def flag_layers(arguments: Namespace) -> list[Layer]:
    return [Layer(f"--{name}", {name: value}) for name, value in chosen_options(arguments).items()]
