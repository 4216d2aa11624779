"""The `[permissions]` of the config."""

import shlex
from collections.abc import Iterator

from msgspec import structs

from dsh_acp.kernel import Table
from dsh_acp.seams.markdown import code
from dsh_acp.seams.tools import Verdict


class Firm(Verdict, frozen=True):
    """A question that only the user may answer."""


class Rules(Table, frozen=True):
    commands: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all(map(shlex.split, self.commands)):
            raise ValueError("a rule for commands needs at least one word")


class Permissions(Table, frozen=True):
    allow: Rules = Rules()
    ask: Rules = Rules()
    deny: Rules = Rules()

    def describe(self) -> Iterator[str]:
        for decision, rules in structs.asdict(self).items():
            for kind, patterns in structs.asdict(rules).items():
                if patterns:
                    yield f"Config, {decision} {kind}: {', '.join(map(code, patterns))}"
