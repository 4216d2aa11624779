"""Sessions in a browser."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol


class WebPage(Protocol):
    """The local page of `dsh-acp web`, and its Trajectory as a file."""

    async def serve(self, cwd: Path, port: int, announce: Callable[[str], None]) -> None:
        """Serve until cancelled. Port 0 is any free one. `announce` gets the link to open."""

    def export(self, id: str) -> str:
        """A session's Trajectory as one HTML document that loads nothing else."""
