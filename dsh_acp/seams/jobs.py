"""Work that goes on in the background, while the model takes further steps."""

from collections.abc import Awaitable, Callable
from typing import Literal, Protocol

from msgspec import Struct

from dsh_acp.kernel import Question
from dsh_acp.seams.events import Event, Exit


class Outcome(Struct, frozen=True):
    status: str
    """A sentence, such as "Exit status 7."."""
    exit_code: int | None = None
    statuses: tuple[Exit, ...] = ()


Work = Callable[[Callable[[bytes], Awaitable[None]]], Awaitable[str | Outcome]]
"""Is given a function to write output with, and returns how it ended."""

Remarks = Callable[[str, bool], Awaitable[list[str]]]
"""What else there is to know of a job, such as where it listens. It is given the end of the output,
and whether the words are for the user rather than the model."""


class JobStarted(Event, frozen=True):
    type = "job/start"
    lasting = True
    id: int
    title: str
    call: str = ""
    """The call whose card goes on showing the job."""


class JobEnded(Event, frozen=True):
    type = "job/end"
    lasting = True
    id: int
    state: Literal["completed", "failed", "stopped"] = "completed"
    status: str = ""
    exit_code: int | None = None
    output: str = ""
    """Only its end."""
    statuses: tuple[Exit, ...] = ()
    """As in `ToolFinished`."""


class Port(Struct, frozen=True):
    port: int
    link: str = ""
    """Where the user can open it. It is empty for one that has to be forwarded first."""


class FindPorts(Question[list[Port]]):
    """Listeners return the ports on which the job that a call started now listens."""

    call: str


class Jobs(Protocol):
    def start(
        self,
        title: str,
        work: Work,
        *,
        within_turn: bool = False,
        remarks: Remarks | None = None,
        call: str = "",
    ) -> str:
        """Start a job, and give the words that tell the model so.

        A job `within_turn` keeps the turn open until it ends. It ends if the turn is stopped,
        unless a prompt follows at once.
        """

    async def kill(self, id: int) -> str:
        """Stop a job, and say how it ended."""
