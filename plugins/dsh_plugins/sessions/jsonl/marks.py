"""Which logs may have been written since the last listing: a small file for each.

A writer holds a shared lock on its mark, so a mark that can be locked is one whose writer has
gone, however it ended. A new log's mark also says how its making moved the folder's time, which
spares the next listing a look at every name there.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


class Marks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def hold(self, log: Path) -> int:
        """Gives a descriptor, to close when the writing is over."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            mark = os.open(self._of(log), os.O_RDONLY | os.O_CREAT, 0o600)
            fcntl.flock(mark, fcntl.LOCK_SH)
            if os.fstat(mark).st_nlink:
                return mark
            os.close(mark)  # it was collected before we had the lock

    def is_held(self, log: Path) -> bool:
        try:
            with self._of(log).open("rb") as mark:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def note_creation(self, log: Path, folder_time_before: int) -> None:
        self._of(log).write_text(f"{folder_time_before} {log.parent.stat().st_mtime_ns}")

    def remove(self, log: Path) -> None:
        self._of(log).unlink(missing_ok=True)

    def collect(self) -> Iterator[tuple[str, str, list[int]]]:
        """The folder, id and folder times of each mark. Marks that nobody holds are removed."""
        for path in self._folder.glob("*.*"):
            times = []
            with suppress(OSError), path.open("rb") as mark:
                times = [int(word) for word in mark.read().split() if word.isdigit()]
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
            yield path.stem, path.suffix[1:], times

    def _of(self, log: Path) -> Path:
        return self._folder / f"{log.parent.name}.{log.stem}"
