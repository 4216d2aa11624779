"""Notices changes to protected files that a sandbox cannot stop, such as making one anew."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_ENTRIES = 2000
"""For each protected folder, the shallowest first."""


class Tripwire:
    def __init__(self, paths: Callable[[], Iterable[Path]], tell: Callable[[list[str]], None]):
        self._paths, self._tell = paths, tell
        self._watchers = 0
        self._known: dict[str, object] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Blocks may overlap. Each change is told once, when the next of them ends."""
        if not self._watchers:
            self._known = self._look()
        self._watchers += 1
        try:
            yield
        finally:
            self._watchers -= 1
            before, self._known = self._known, self._look()
            if changed := {name for name, _ in before.items() ^ self._known.items()}:
                self._tell(sorted(changed))

    def _look(self) -> dict[str, object]:
        return {name: state for path in self._paths() for name, state in _states(str(path))}


def _states(top: str) -> Iterator[tuple[str, object]]:
    names = [top] if os.path.lexists(top) else []
    for name in names:
        with suppress(OSError):
            if os.path.isdir(name):
                inner = (os.path.join(name, entry) for entry in sorted(os.listdir(name)))
                names += list(inner)[: MAX_ENTRIES - len(names)]
            elif not name.endswith((".sample", ".pyc")):
                # A program can set a file's other times back, but not this one.
                yield name, (os.lstat(name).st_ctime_ns, os.path.exists(name) and _changed(name))


def _changed(name: str) -> tuple[int, int]:
    info = os.stat(name)
    return info.st_ctime_ns, info.st_size
