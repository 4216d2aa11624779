"""What the model is told besides the conversation."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from dsh_acp.kernel import Context, Point
from dsh_acp.seams.messages import Prefix

Fact = Callable[[], Awaitable[str | None]]


class Assemble(Point[Prefix]):
    """Putting the system prompt and the tool list together, before every request."""

    filters: tuple[Callable[[str], bool], ...] = ()
    """A tool is offered if its name passes them all. Middleware adds to them before `next`."""


class Prompt(Protocol):
    def section(self, ctx: Context, name: str, text: str) -> None:
        """Add fixed text to the system prompt. Changing that costs the provider's cache."""

    def fact(self, ctx: Context, name: str, current: Fact) -> None:
        """Keep the model told of something that can change, such as the date or the mode.

        `current` is asked before every request, so it must be quick. Its text is appended as a
        reminder when it is new, has changed, or was lost to compaction or a rewind.
        """

    async def assemble(self) -> None:
        """Bring the log up to date with the sections, the tools and the facts."""
