"""Notes that last across a workspace's sessions."""

from typing import Protocol


class Memory(Protocol):
    """The notes that outlast a session. Each method raises a `Failure` that says what is wrong."""

    @property
    def place(self) -> str:
        """Where the user can edit the notes."""

    async def read(self) -> str:
        """The notes that the model should know, as Markdown."""

    async def change(self, add: str = "", remove: str = "") -> None:
        """Drop the one note that contains `remove`, and keep the note `add`: both or neither."""
