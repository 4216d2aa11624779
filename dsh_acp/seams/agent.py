"""Turns and steps. A step is one model request and its tool calls; a turn is zero or more steps.

turn/start → Submit, for each prompt → PreStep
  step/start → Ask → (assemble the prompt) → Stream → assistant/message → the tool pipeline
step/end → another step, or TurnStopping → turn/end
"""

from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Point, Question
from dsh_acp.seams.events import Prompted, StopReason
from dsh_acp.seams.llm import Reply
from dsh_acp.seams.messages import Part, Request


class Submit(Point[None]):
    """A prompt is about to go to the model, as `content`. Not calling `next` dismisses it."""

    stages = ("outer", "commands", "rows")  # the others never see a slash command
    prompt: Prompted
    content: tuple[Part, ...]


class PreStep(Point[StopReason | None]):
    """A step is about to begin. Returning a stop reason ends the turn instead."""

    number: int
    """Within the turn, from 1."""


class Ask(Point[Reply]):
    """Getting the step's reply. Each call of `next` is a fresh attempt, built from the log.

    An error passes outwards through the remedies, cheapest first, and then gets advice added.
    """

    stages = ("outer", "advice", "compaction", "repair", "retry", "rows")


class Stream(Point[Reply]):
    """One attempt at a request. To change the request, append to the log in `Ask`.

    A request that does not follow from the log is refused.
    """

    stages = ("outer", "redaction", "rows")
    request: Request


class TurnStopping(Point[None]):
    """The turn is about to end. Appending a `Reminder` that wakes keeps it going."""

    steps: int


class Compact(Point[bool]):
    """The history is about to be shortened. Middleware that prevents it gives False."""

    focus: str | None
    """What the user typed after `/compact`, or None if the window is full."""


class InputClosed(Struct):
    """Emitted when a turn is stopped or ends. Stop withdraws the prompts that still wait, and any
    other ending leaves them for the next turn."""


class WasTakenUp(Question[bool]):
    """Has a plugin already acted on this waiting prompt, as on a command beside the turn?"""

    prompt: Prompted

    def combine(self, answers: list[bool]) -> bool:
        return any(answers)


class TurnClosing(Struct):
    """Emitted just before `turn/end`, however the turn ended. A listener may still append."""


class Steps(Protocol):
    """What a loop is built from."""

    async def claim_input(self) -> None:
        """Pass each waiting prompt through `Submit`."""

    async def take(self, number: int) -> StopReason | None:
        """Take one step. A stop reason means that the turn cannot go on."""


class Loop(Protocol):
    async def run(self) -> StopReason:
        """Do the work of one turn."""


class Turn(Protocol):
    async def wait(self) -> StopReason:
        """How the turn ended. Raises the `Failure` that ended it, if one did."""


class Agent(Protocol):
    @property
    def busy(self) -> bool: ...

    def start(self) -> Turn:
        """The turn that will answer the input in the log: the running one, or else a new one."""

    def cancel(self) -> None: ...
