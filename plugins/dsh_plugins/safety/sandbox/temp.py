"""The session's temp folder, which file tools and commands both know as `/tmp`.

A name under `/tmp` means the session's own file, unless only the machine's `/tmp` has it.
"""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dsh_acp.seams.sandbox import Temp

TMP = Path("/tmp")

_NAME_IN_A_LINE = re.compile(r"(?<![\w./-])/tmp/(\w[\w.+@-]*)(/?)")


class TempFolder(Temp):
    def __init__(self, is_private: Callable[[], bool], made: Callable[[Path], None]) -> None:
        self._is_private, self._made = is_private, made
        self._folder: Path | None = None
        self._made_at = 0
        self._links: set[Path] = set()
        self.lent: set[str] = set()
        """Names in the machine's `/tmp` that the sandbox shows, as one may hold the workspace."""

    def folder(self) -> Path:
        """The session's temp folder.

        It is made at first use, and again if a cleaner has removed it.
        """
        if self._folder:
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, exist_ok=True)
                info = self._folder.lstat()
                if stat.S_ISDIR(info.st_mode) and info.st_uid == os.getuid():
                    return self._folder
        import tempfile

        self._folder = Path(tempfile.mkdtemp(prefix="dsh-")).resolve()
        self._made_at = self._folder.stat().st_mtime_ns
        self._made(self._folder)
        return self._folder

    def meant(self, path: Path) -> Path:
        if path.parts[:2] != TMP.parts or ".." in path.parts or not self._is_private():
            return path
        name = "".join(path.parts[2:3])
        is_ours = self._folder is not None and os.path.lexists(self._folder / name)
        if name in self.lent or (name and not is_ours and self._machine_has(name)):
            return path
        return self.folder().joinpath(*path.parts[2:])

    def holds(self, path: Path) -> bool:
        return self._folder is not None and Path(os.path.normpath(path)).is_relative_to(
            self._folder
        )

    def link_names_in(self, line: str, *, also_new: bool) -> None:
        """Link a line's `/tmp` names to this folder, for a command that sees the real `/tmp`."""
        for name, slash in _NAME_IN_A_LINE.findall(line) if self._is_private() else ():
            own = self.folder() / name
            if name not in self.lent and (also_new or os.path.lexists(own)):
                with suppress(OSError):  # the name is taken, so the command meets what is there
                    (TMP / name).symlink_to(own)
                    self._links.add(TMP / name)
                    if slash or re.search(rf"mkdir -p /tmp/{re.escape(name)}(\s|;|$)", line):
                        own.mkdir()

    def hidden_by_it(self, path: Path) -> bool:
        """Whether the machine has a file of this name, which a command cannot see."""
        if path.parts[:2] != TMP.parts or "".join(path.parts[2:3]) in self.lent:
            return False
        return not self.holds(path) and self.meant(path) == path and os.path.exists(path)

    def remove(self) -> list[str]:
        """Delete what the session made, and return the paths of what stays.

        A file that is older than the folder came from elsewhere, and may be its last copy.
        """
        for link in self._links:
            with suppress(OSError):
                if self.holds(link.readlink()):
                    link.unlink()
        if self._folder is None or self._folder.is_symlink():
            return []
        import shutil

        kept = []
        with suppress(OSError):
            for entry in list(os.scandir(self._folder)):
                if self._holds_an_older_file(entry):
                    kept.append(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry.path, ignore_errors=True)
                else:
                    os.unlink(entry.path)
            self._folder.rmdir()
        return sorted(kept)

    def _holds_an_older_file(self, top: os.DirEntry[str]) -> bool:
        entries = [top]
        for entry in entries:
            with suppress(OSError):  # what cannot be listed cannot be deleted either
                if entry.is_dir(follow_symlinks=False):
                    entries += os.scandir(entry.path)
                elif entry.stat(follow_symlinks=False).st_mtime_ns < self._made_at:
                    return True
        return False

    def _machine_has(self, name: str) -> bool:
        return TMP / name not in self._links and os.path.lexists(TMP / name)
