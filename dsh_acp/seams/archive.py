"""Searching past sessions."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.seams.store import Summary


class Hit(Struct, frozen=True):
    session: Summary
    excerpt: str


class Archive(Protocol):
    async def search(self, text: str, cwd: Path | None) -> list[Hit]:
        """The latest sessions, of a workspace or of all, with all these words in one message."""
