"""Resolves the links in many paths at once. Most share a few folders, which are examined once."""

import os
from collections.abc import Iterable
from pathlib import Path


class RealPaths:
    """Use one for a moment only, since it remembers where each folder led."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def of(self, path: Path) -> Path:
        """As `os.path.realpath`."""
        place = self.in_its_real_folder(path)
        return Path(os.path.realpath(place)) if os.path.islink(place) else place

    def existing(self, paths: Iterable[Path]) -> list[Path]:
        return [self.of(path) for path in paths if os.access(path, os.F_OK)]

    def in_its_real_folder(self, path: Path) -> Path:
        """The path with the links among its folders resolved. If it is a link itself, it stays."""
        folder, slash, name = str(path).rpartition("/")
        if not slash or name in ("", ".."):
            return Path(os.path.realpath(path)) if name in ("", ".", "..") else Path.cwd() / name
        folder = folder or "/"
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(folder)
        real = self._folders[folder]
        return path if real == folder else Path(real, name)
