"""The project's checks: what they are, running them, and the verdict. No model is asked."""

from collections.abc import Sequence
from typing import Literal, Protocol

from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Answered, Event, Record

CheckOutcome = Literal["passed", "failed", "unknown"]
"""`unknown` was refused, was stopped, or ran nothing."""


class Check(Data, frozen=True):
    command: str
    folder: str = "."
    """From the workspace."""


class CheckResult(Data, frozen=True):
    check: Check
    outcome: CheckOutcome
    call: str
    """The call whose result has the output."""
    passed: int | None = None
    """How many tests, by the runner's own count."""
    reason: str = ""
    """Why the outcome is not known."""


class Proof(Data, frozen=True):
    """How one file's new or changed tests did in a copy without the session's other changes."""

    path: str
    tests: tuple[str, ...]
    are_new: bool
    fail_without: int = 0
    """How many fail there and pass with the changes, as the runner counts them."""
    pass_without: int = 0
    doubt: str = ""
    """Why neither is known."""


class Checked(Event, frozen=True):
    """The checks were run, on the files as they were at this point of the log."""

    type = "check/verdict"
    verdict: CheckOutcome
    """Of `results` alone. With none, it is `unknown`."""
    text: str
    """All of this, in Markdown."""
    results: tuple[CheckResult, ...] = ()
    proofs: tuple[Proof, ...] = ()
    deleted: tuple[str, ...] = ()
    """The tests that the session removed, as `path::name`."""
    skipped: tuple[str, ...] = ()
    """The files in which it switched tests off."""

    def for_editor(self) -> Answered:
        return Answered(self.text)


class Checks(Protocol):
    async def find(self, records: Sequence[Record] | None = None) -> list[Check]:
        """The checks of the config, or else those that the project declares or the session has run.

        Give `records` to search another session of the same workspace.
        """

    async def run(self, checks: Sequence[Check], parent: str | None = None) -> Checked:
        """Run checks as ordinary commands, try the session's new tests, and log the verdict.

        `parent` is the call that asks for this, if one does.
        """

    def report(self, checked: Checked) -> str:
        """The verdict for the model, with the end of each failure's output."""
