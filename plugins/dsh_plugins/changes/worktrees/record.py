"""What a copy held when it was made, and from that, what is new in it.

The files are in the index of a private repository, which borrows the original's objects. Its
config is not the copy's, so nothing that was done in the copy can make git start a program.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_acp.lib.naming import named
from dsh_acp.lib.storage import save
from dsh_acp.seams.worktrees import Contents, Version, Worktree
from dsh_plugins.changes.worktrees import checkout
from dsh_plugins.changes.worktrees.copying import is_a_cache, outermost, outside_caches
from dsh_plugins.changes.worktrees.edited import EditedCaches

KINDS: dict[str, Literal["file", "executable", "link"]] = {
    "100644": "file",
    "100755": "executable",
    "120000": "link",
}
MODES = {kind: mode for mode, kind in KINDS.items()}


class Note(Struct, frozen=True):
    worktree: Worktree
    commits: tuple[str, ...]
    """Those that its refs began at."""
    withheld: tuple[str, ...]
    made: int
    """In nanoseconds since 1970."""


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = folder / "in-use"
        self.edited = EditedCaches(folder / "edited.jsonl")
        self._git_dir = folder / "git"

    def note(self) -> Note | None:
        try:
            return msgspec.convert(json.loads((self.folder / "note.json").read_bytes()), Note)
        except (OSError, ValueError):
            return None

    def save(self, note: Note) -> None:
        save(self.folder / "note.json", json.dumps(msgspec.to_builtins(note)).encode())

    def begin(self, worktree: Worktree, listed: Sequence[str]) -> None:
        top, original = Path(worktree.top), Path(worktree.original)
        checkout.delete_folder(self.folder)  # left by a copy that the user deleted
        self.folder.mkdir(mode=0o700, parents=True)
        hashing = checkout.output(original, "rev-parse", "--show-object-format").decode().strip()
        words = ("init", "--bare", "--template=", f"--object-format={hashing}", "git")
        checkout.output(self.folder, *words)
        objects = checkout.git_path(original, "objects")
        (self._git_dir / "objects/info/alternates").write_bytes(os.fsencode(objects))
        checkout.copy_excludes(original, self._git_dir)
        (self._git_dir / "info/attributes").write_text(
            "* -text -filter -ident -working-tree-encoding !diff\n"  # the bytes as they are
        )
        env = self._env(top)
        others, _ = outside_caches(top, checkout.names(top, "--others", env=env), listed)
        self._stage(top, [*listed, *others], env)

    def contents(self, note: Note) -> Contents:
        top = Path(note.worktree.top)
        base = checkout.output(top, "write-tree", env=self._env(top)).decode().strip()
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            shutil.copy2(self._git_dir / "index", scratch)
            env = self._env(top) | {"GIT_INDEX_FILE": f"{scratch}/index"}
            known, new = (checkout.names(top, kind, env=env) for kind in ("--cached", "--others"))
            new, _ = outside_caches(top, new, known)
            self._stage(top, [*known, *new], env)
            compare = ("diff-index", "--cached", "--no-ext-diff", "--no-textconv", base)
            raw = checkout.output(top, *compare, "-z", env=env)
            patch = checkout.output(top, *compare, "--patch", "--binary", env=env)
            ignored = checkout.names(top, "--others", "--ignored", "--directory", env=env)
        fields = os.fsdecode(raw).split("\0")
        entries = dict(zip(fields[1::2], (f[1:].split() for f in fields[:-1:2]), strict=True))
        blobs = self._blobs(top, {id for entry in entries.values() for id in entry[2:4]})

        def version(mode: str, id: str) -> Version | None:
            return Version(KINDS[mode], blobs[id]) if mode in KINDS else None

        files = {name: (version(e[0], e[2]), version(e[1], e[3])) for name, e in entries.items()}
        others = [name.rstrip("/") for name in new if name.endswith("/")]
        ignored, _ = outside_caches(top, ignored, known)
        others += (name for name in outermost(ignored) if _has_news(top / name, note.made))
        others += sorted(set(self.edited.changed(top)).difference(known, new, others))
        rest = [named(others)] if others else []
        return Contents(files, patch, (*rest, *checkout.stray_commits(note.worktree, note.commits)))

    def move_base(self, files: Mapping[str, Version | None]) -> None:
        env = {"GIT_DIR": str(self._git_dir)}
        ordered = sorted(files.items(), key=lambda item: item[1] is not None)  # removals first
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            for number, (_, version) in enumerate(ordered):
                Path(scratch, str(number)).write_bytes(version.data if version else b"")
            paths = "".join(f"{number}\n" for number in range(len(ordered))).encode()
            words = ("hash-object", "-w", "--no-filters", "--stdin-paths")
            ids = checkout.output(Path(scratch), *words, input=paths, env=env).decode().split()
        entries = (
            f"{MODES[version.kind] if version else 0} {id}\t{name}\0"
            for (name, version), id in zip(ordered, ids, strict=True)
        )
        listed = os.fsencode("".join(entries))
        checkout.output(self.folder, "update-index", "-z", "--index-info", input=listed, env=env)

    def _env(self, top: Path) -> dict[str, str]:
        return {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(top)}

    def _stage(self, top: Path, names: Iterable[str], env: Mapping[str, str]) -> None:
        present: list[bytes] = []
        gone: list[bytes] = []
        real = cache(os.path.realpath)
        for name in dict.fromkeys(name for name in names if not name.endswith("/")):
            path = f"{top}/{name}"
            is_direct = real(folder := os.path.dirname(path)) == folder
            is_there = is_direct and (os.path.islink(path) or os.path.isfile(path))
            (present if is_there else gone).append(os.fsencode(f"{name}\0"))
        for option, listed in (("--force-remove", gone), ("--add", present)):
            words = ("update-index", option, "--force-write-index", "-z", "--stdin")
            checkout.output(top, *words, input=b"".join(listed), env=env)

    def _blobs(self, top: Path, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = [id for id in ids if id.strip("0")]
        request = "".join(f"{id}\n" for id in wanted).encode()
        data = checkout.output(top, "cat-file", "--batch", input=request, env=self._env(top))
        blobs, at = {}, 0
        for id in wanted:
            start = data.index(b"\n", at) + 1
            size = int(data[at:start].split()[2])
            blobs[id], at = data[start : start + size], start + size + 1
        return blobs


def _has_news(path: Path, since: int) -> bool:
    """Whether an ignored file, or one in an ignored folder that is no cache, was written since."""
    if path.is_symlink() or not path.is_dir():
        return path.name != ".coverage" and path.lstat().st_ctime_ns >= since
    return not is_a_cache(path) and any(_has_news(inner, since) for inner in path.iterdir())
