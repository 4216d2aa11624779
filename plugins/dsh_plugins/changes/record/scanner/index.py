"""Which files have the same bytes as an object of git's, so that they need no copy."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from dsh_plugins.changes.record.scanner.git import Git
from dsh_plugins.changes.record.scanner.stamps import SECOND, is_recent

# If git ever prints the times in another way, no file matches, and all are copied.
ENTRY = re.compile(
    r"\d{6} (\w+) \d\t([^\0]*)\0(?:  ctime: (\d+):(\d+)\n.*\n.*\n.*\n  size: (\d+))?"
)
CONVERTING = ("filter", "ident", "working-tree-encoding")
LINE_ENDINGS = ("text", "eol", "crlf")
ALWAYS_MEASURED_BYTES = 2**16


class Index:
    def __init__(
        self, git: Git, git_dir: str, top: str, root: Path, folder: str, objects: Path
    ) -> None:
        """Read the part of git's index that is in `folder`. Paths are relative to `root`."""
        self.objects = objects
        self._git, self._git_dir, self._top = git, git_dir, top
        self._cwd, self._prefix = str(root / folder), folder and f"{folder}/"
        try:
            self._written = os.stat(f"{git_dir}/index").st_mtime_ns
        except OSError:
            self._written = 0
        rows = ENTRY.findall(self._ask("ls-files", "--stage", "--debug", "-z") or "")
        self.files = {self._prefix + row[1]: row for row in rows}

    def blob_of(self, path: str, size: int, changed: int) -> str:
        """The object that git made of the file, if the file has not been touched since."""
        row = self.files.get(path)
        if not (row and row[2]) or is_recent(changed, self._written):
            return ""
        blob, _, seconds, nanoseconds, known_size = row
        is_same = int(seconds) * SECOND + int(nanoseconds) == changed and int(known_size) == size
        return str(blob) if is_same else ""

    def converted(self, sizes: dict[str, int]) -> Collection[str]:
        """The files among these whose bytes git changes as it stores them, as with `autocrlf`."""
        start = len(self._prefix)
        names = "".join(f"{path[start:]}\0" for path in sizes)
        attributes = self._ask("check-attr", "--all", "--stdin", "-z", input=names)
        autocrlf = self._ask("config", "--get", "core.autocrlf")
        if attributes is None or autocrlf is None:
            return sizes
        converted = set()
        # Asking for every size would open every object.
        doubted = {path for path, size in sizes.items() if size > ALWAYS_MEASURED_BYTES}
        if autocrlf.strip() not in ("", "false"):
            doubted = set(sizes)
        fields = attributes.split("\0")
        for name, attribute in zip(fields[::3], fields[1::3], strict=False):
            if attribute in CONVERTING:
                converted.add(self._prefix + name)
            elif attribute in LINE_ENDINGS:
                doubted.add(self._prefix + name)
        return converted | self._of_another_size({path: sizes[path] for path in doubted})

    def _of_another_size(self, sizes: dict[str, int]) -> set[str]:
        if not sizes:
            return set()
        blobs = "".join(f"{self.files[path][0]}\n" for path in sizes)
        words = ("cat-file", "--buffer", "--batch-check=%(objectsize)")
        answer = self._git.ask(self.objects, *words, input=blobs) or ""
        measured = dict(zip(sizes, answer.splitlines(), strict=False))
        return {path for path, size in sizes.items() if measured.get(path) != str(size)}

    def _ask(self, *words: str, input: str = "") -> str | None:
        place = f"--work-tree={self._top}"
        return self._git.ask(self._git_dir, place, *words, cwd=self._cwd, input=input)
