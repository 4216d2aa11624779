"""Finding files and text. Both stop at `limit`, and give their results in the order of the paths.

They honour ignore files, and leave out `node_modules` and virtual environments that are not named.
"""

from pathlib import Path
from typing import Protocol

from msgspec import Struct


class Match(Struct, frozen=True, order=True):
    path: Path
    line: int
    text: str


class Search(Protocol):
    async def glob(self, pattern: str, folder: Path, limit: int) -> list[Path]:
        """A pattern without a slash matches a file's name at any depth; a leading slash ties it to
        the folder."""

    async def grep(self, pattern: str, path: Path, include: str | None, limit: int) -> list[Match]:
        """The lines that match a regular expression, in the files that match the glob `include`.

        It may begin with `(?i)` to ignore case, and then with `(?s)` to match across lines.
        """
