"""Makes and removes links in a folder that commands can write.

A command may have put a link in the place of any folder on the way. Each step is therefore opened
without following links, or the agent could be led to write in the user's own folders.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Folder:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)

    def has(self, name: str) -> bool:
        return os.access(name, os.F_OK, dir_fd=self.descriptor, follow_symlinks=False)

    def target(self, name: str) -> str | None:
        try:
            return os.readlink(name, dir_fd=self.descriptor)
        except OSError:
            return None

    def link(self, name: str, target: str | Path) -> None:
        os.symlink(target, name, dir_fd=self.descriptor)

    def unlink(self, name: str) -> None:
        os.unlink(name, dir_fd=self.descriptor)

    def move_out(self, name: str, place: Path) -> None:
        os.rename(name, place, src_dir_fd=self.descriptor)

    def move_in(self, place: Path, name: str) -> None:
        os.rename(place, name, dst_dir_fd=self.descriptor)


@contextmanager
def opened(top: Path, inner: str, *, make: bool = True) -> Iterator[Folder]:
    """The folder `inner` of `top`, made if missing. A link in the way raises `OSError`."""
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = Folder(os.open(top, flags))
    try:
        for name in filter(None, inner.split("/")):
            if make and not folder.has(name):
                os.mkdir(name, dir_fd=folder.descriptor)
            outer, folder = folder, Folder(os.open(name, flags, dir_fd=folder.descriptor))
            os.close(outer.descriptor)
        yield folder
    finally:
        os.close(folder.descriptor)
