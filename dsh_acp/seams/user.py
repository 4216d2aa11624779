"""Whoever answers a session's questions: a person at an editor, a program, a parent agent."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.seams.events import ToolCalled


class Unanswered(Failure):
    """The question could not be put, or came back with an error. That is not a refusal."""


class Answer(Struct, frozen=True):
    id: str
    label: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]


class User(Protocol):
    @property
    def sees_unprompted_turns(self) -> bool:
        """Whether a turn that no prompt began could be seen and stopped."""

    async def choose(
        self, card: ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        """The id of the answer picked on a call's card, or None if the dialog was dismissed."""
