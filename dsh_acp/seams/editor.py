"""The buffers of the editor that a session is open in. Only a client that offers them has this."""

from pathlib import Path
from typing import Protocol


class Editor(Protocol):
    @property
    def damages_files(self) -> bool:
        """Whether a file is known to come back changed from a read and a write."""

    async def read(self, path: Path) -> str | None:
        """The text with its unsaved changes, or None if the editor does not serve this path.

        A missing file may read as empty, and the text may lag behind the disk. An editor that
        does not answer in time raises `TimeoutError`.
        """

    async def write(self, path: Path, text: str) -> None:
        """Put text in the buffer, for the editor to format and save. Trouble is an `OSError`."""
