"""Slash commands."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Context, Question


class Expansion(Struct, frozen=True):
    """A prompt that goes to the model in the command's place."""

    text: str


Handler = Callable[[str], Awaitable[str | Expansion | None]]
"""Takes the text after the name. A string, or a raised `Failure`, is shown to the user."""


class SlashCommand(Struct, frozen=True):
    name: str
    description: str
    run: Handler
    hint: str = ""
    at_once: bool = False
    """Whether it runs beside a turn, and does not wait for the step's end. It cannot expand."""
    when_idle: bool = False
    """Whether it is refused during a turn in which the model has a part."""


class CommandsChanged(Struct):
    """Emitted when the commands on offer have changed."""


class FindCommands(Question[object]):
    """A typed command is about to be looked up. Listeners register those on disk."""


class Commands(Protocol):
    @property
    def offered(self) -> Mapping[str, SlashCommand]: ...

    def add(self, ctx: Context, *, hint: str = "") -> Callable[[Handler], Handler]:
        """Decorate an async function to make it a command with its name and docstring."""

    def register(self, ctx: Context, command: SlashCommand) -> None: ...
