"""Remembers the files that edit tools wrote in a copy's caches, such as a patched package.

Caches are not compared, since tools fill them. An edit there is still work that must not be lost.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from dsh_plugins.changes.worktrees.copying import is_a_cache


class EditedCaches:
    def __init__(self, file: Path) -> None:
        self._file = file

    def note(self, top: Path, paths: Iterable[Path]) -> None:
        """Call it before the paths are written."""
        for path in (Path(os.path.realpath(path)) for path in paths):
            if path.is_relative_to(top):
                with self._file.open("a") as file:
                    file.write(json.dumps([str(path.relative_to(top)), _digest(path)]) + "\n")

    def changed(self, top: Path) -> list[str]:
        """The names of those in caches that differ from what they were before their first edit."""
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        first: dict[str, str] = dict(map(json.loads, reversed(lines)))
        return [
            name
            for name, digest in sorted(first.items())
            if any(is_a_cache(top / folder) for folder in Path(name).parents[:-1])
            and _digest(top / name) != digest
        ]


def _digest(path: Path) -> str:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
