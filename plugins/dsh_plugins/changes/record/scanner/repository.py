"""Keeps git's history: its objects get a second name in the store, and its other files are copied.

Git never changes an object's file, so a hard link is as good as a copy, and outlasts `git gc`.
"""

import errno
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_plugins.changes.record.scanner.git import Git, is_checkout
from dsh_plugins.changes.record.scanner.index import Index
from dsh_plugins.changes.record.scanner.messages import GitNews
from dsh_plugins.changes.record.scanner.stamps import is_recent, open_to_read

LINKED = ("objects", "lfs/objects")
# A submodule is a repository of its own, and a lock that came back would stop git.
NOT_COPIED = ("objects", "lfs", "modules")
SIGNS_OF_CHANGE = ("index", "HEAD", "config", "packed-refs", "logs/refs/stash", "reftable")
ESSENTIAL = ("HEAD", "index", "config")


class History(Struct, frozen=True):
    """A repository at one scan."""

    git_dir: str
    """What its worktrees share."""
    head: str = ""
    refs: dict[str, str] = {}
    stashes: dict[str, str] = {}
    """The message of each, oldest first."""
    files: dict[str, tuple[int, str]] = {}
    """The mode and the content of each of git's files that is no object."""


Histories = dict[str, History]
"""By the top of the work tree."""


class Repository:
    def __init__(self, git: Git, store: SnapshotStore, top: str, own: str, shared: str) -> None:
        self.top, self._git, self._store = top, git, store
        self._own, self._shared = own, shared  # they differ in a linked worktree
        self.objects = store.objects_of(shared)
        self.history = History(shared)
        self.is_kept = False
        """Whether the store has all of its objects."""
        self._signs: dict[str, tuple[int, int]] | None = None
        self._copies: dict[tuple[int, ...], str] = {}
        self._linked: dict[str, int] = {}  # the time of each folder when its files were linked
        self._room = 0
        self._helper: tuple[int, int] | None = None  # its process id, and the pipe for its report

    def start_linking(self) -> None:
        """Have a second process link the objects while the tree is scanned.

        It reports the folders that it finished, and `refresh` does the rest.
        """
        report, writing = os.pipe()
        if pid := os.fork():
            os.close(writing)
            self._helper = pid, report
            return
        try:
            os.close(report)
            self.is_kept = True
            self._link("objects", time.time_ns())
            with open(writing, "w") as pipe:
                json.dump(self._linked, pipe)
        finally:
            os._exit(0)

    def _finish_linking(self) -> None:
        if self._helper:
            (pid, report), self._helper = self._helper, None
            with open(report) as pipe, suppress(ValueError):  # if it failed, all is left to do
                self._linked = json.load(pipe)
            os.waitpid(pid, 0)

    def read_index(self, root: Path, folder: str) -> Index:
        return Index(self._git, self._own, self.top, root, folder, self.objects)

    def refresh(self, max_bytes: int) -> None:
        now, signs = time.time_ns(), dict(self._read_signs())
        if signs == self._signs:
            return
        is_settled = not any(is_recent(changed, now) for _, changed in signs.values())
        self._signs = signs if is_settled else None
        refs = self._read_refs()
        head = (self._git.ask(self._own, "rev-parse", "--quiet", "--verify", "HEAD") or "").strip()
        stashes = self._read_stashes() if refs.pop("refs/stash", "") else {}
        self.history = History(self._shared, head, refs, stashes, self._copy_files(now))
        self._finish_linking()
        self._room, self.is_kept = max_bytes, True
        for name in LINKED:
            self._link(name, now)
        # Git takes a folder for a repository only if it has these.
        (self.objects / "refs").mkdir(parents=True, exist_ok=True)
        (self.objects / "HEAD").write_text("ref: refs/heads/none\n")
        (self.objects / "source").write_bytes(os.fsencode(self._shared))
        if len(head) == 64:
            config = "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
            (self.objects / "config").write_text(config)

    @property
    def can_stand_for_files(self) -> bool:
        return self.is_kept and not os.path.exists(f"{self._shared}/objects/info/alternates")

    def _read_signs(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """Git replaces a ref by renaming, which changes the time of its folder."""
        paths = {f"{top}/{name}" for top in (self._own, self._shared) for name in SIGNS_OF_CHANGE}
        paths |= {f"{self._shared}/objects", f"{self._shared}/objects/pack"}
        paths.update(folder for folder, _, _ in os.walk(f"{self._shared}/refs"))
        for path in paths:
            if os.access(path, os.F_OK):
                with suppress(OSError):
                    info = os.lstat(path)
                    yield path, (info.st_ino, info.st_ctime_ns)

    def _read_refs(self) -> dict[str, str]:
        lines = self._ask("for-each-ref", "--format=%(objectname) %(refname) %(symref)")
        rows = (line.split(" ") for line in lines.split("\n")[:-1])
        return {name: id for id, name, symbolic in rows if not symbolic}

    def _read_stashes(self) -> dict[str, str]:
        lines = self._ask("log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--")
        return dict(line.partition(" ")[::2] for line in reversed(lines.split("\n")[:-1]))

    def _ask(self, *words: str) -> str:
        """A repository that is empty or broken has nothing to say."""
        return self._git.ask(self._shared, *words) or ""

    def _copy_files(self, now: int) -> dict[str, tuple[int, str]]:
        files, known, self._copies = {}, self._copies, {}
        for folder, folders, names in os.walk(self._shared):
            if folder == self._shared:
                folders[:] = set(folders).difference(NOT_COPIED)
            for path in (f"{folder}/{name}" for name in names if not name.endswith(".lock")):
                try:
                    info = os.lstat(path)
                    stamp = (info.st_ino, info.st_size, info.st_ctime_ns)
                    if not stat.S_ISREG(info.st_mode):
                        continue
                    file = None if stamp in known else open_to_read(path)
                except OSError:
                    continue
                if file is not None:
                    with open(file, "rb") as stream:
                        # Each commit makes a new index, so the old ones expire with output.
                        known[stamp] = self._store.add_stream(stream, info.st_size, is_output=True)
                if not is_recent(info.st_ctime_ns, now):
                    self._copies[stamp] = known[stamp]
                files[path[len(self._shared) + 1 :]] = stat.S_IMODE(info.st_mode), known[stamp]
        return files

    def _link(self, name: str, now: int) -> None:
        source, target = f"{self._shared}/{name}", f"{self.objects}/{name}"
        try:
            info = os.lstat(source)
            if not stat.S_ISDIR(info.st_mode):
                self.is_kept &= name not in ("objects", "objects/pack")
                return
            if self._linked.get(name) == info.st_ctime_ns:
                return
            with os.scandir(source) as listing:
                entries = list(listing)
        except FileNotFoundError:
            return
        except OSError:
            self.is_kept = False
            return
        os.makedirs(target, exist_ok=True)
        present = set(os.listdir(target))
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        missing = [e.name for e in entries if e.name not in present and _is_an_object(e)]
        if missing:
            self._link_files(source, target, missing)
        for folder in folders:
            if folder != "info":
                self._link(f"{name}/{folder}", now)
        if self.is_kept and not folders and not is_recent(info.st_ctime_ns, now):
            self._linked[name] = info.st_ctime_ns

    def _link_files(self, source: str, target: str, names: list[str]) -> None:
        with _opened(source) as old, _opened(target) as new:
            for name in names:
                try:
                    os.link(name, name, src_dir_fd=old, dst_dir_fd=new, follow_symlinks=False)
                except (FileExistsError, FileNotFoundError):
                    continue
                except OSError as error:
                    if error.errno == errno.ENOSPC:
                        raise
                    self._copy(f"{source}/{name}", f"{target}/{name}")

    def _copy(self, source: str, target: str) -> None:
        """Copy an object that cannot be hard-linked: another file system's or user's."""
        temp_file = f"{self.objects}/draft-{os.urandom(6).hex()}"
        try:
            self._room -= os.lstat(source).st_size
            if self._room < 0:
                self.is_kept = False
                return
            shutil.copyfile(source, temp_file)
            os.replace(temp_file, target)
        except FileNotFoundError:
            return
        except OSError:
            self.is_kept = False
            Path(temp_file).unlink(missing_ok=True)


class Repositories:
    """The git repositories at, above and inside one folder."""

    def __init__(self, git: Git, store: SnapshotStore, root: Path, top: Path) -> None:
        self.tracked: set[str] = set()
        """Every path that has been seen in an index, and its folders. No rule ignores those."""
        self.by_folder: dict[str, Repository] = {}
        self._git, self._store, self._root = git, store, root
        self._indexes: dict[str, Index] = {}  # those that were read during this scan
        self._unreadable: set[str] = set()
        if top != root:
            self._add("", str(top))

    def follow(self, folder: str) -> None:
        """Note a folder that has a `.git`."""
        top = str(self._root / folder)
        known = self.by_folder.get(folder)
        if not (known and known.top == top) and is_checkout(top):
            self._add(folder, top)

    def refresh(self, max_bytes: int) -> Histories:
        for repository in self.by_folder.values():
            repository.refresh(max_bytes)
        return {repository.top: repository.history for repository in self.by_folder.values()}

    def unkept(self) -> list[str]:
        lacking = {folder for folder, each in self.by_folder.items() if not each.is_kept}
        there = (f for f in self._unreadable if is_checkout(str(self._root / f)))
        return [os.path.join(folder, ".git") for folder in lacking.union(there)]

    def indexes(self, *, reread: bool) -> Iterator[Index]:
        """The indexes of new repositories or, with `reread`, of all. They are too large to keep."""
        known, self._indexes = self._indexes, {}
        for folder, repository in self.by_folder.items():
            if repository.can_stand_for_files and (reread or folder in known):
                yield known.get(folder) or repository.read_index(self._root, folder)

    def _add(self, folder: str, top: str) -> None:
        answer = self._git.ask(".git", "rev-parse", "--git-dir", "--git-common-dir", cwd=top)
        lines = (answer or "").split("\n")[:-1]
        if len(lines) != 2:
            if os.path.isdir(f"{top}/.git"):
                self._unreadable.add(folder)
            return
        self._unreadable.discard(folder)
        own, shared = (os.path.realpath(os.path.join(top, line)) for line in lines)
        repository = self.by_folder[folder] = Repository(self._git, self._store, top, own, shared)
        if not folder and not repository.objects.exists():
            repository.start_linking()
        index = self._indexes[folder] = repository.read_index(self._root, folder)
        paths = index.files.keys() - self.tracked
        while paths:
            self.tracked |= paths
            paths = {path.rpartition("/")[0] for path in paths} - self.tracked


def news_between(
    git: Git, store: SnapshotStore, top: str, old: History, new: History
) -> GitNews | None:
    if new.files and not old.files:
        return GitNews(top, new.git_dir, new.head, new.head, {}, (), {}, "", is_new=True)
    names = sorted(old.refs.keys() | new.refs.keys())
    pairs = {name: (old.refs.get(name, ""), new.refs.get(name, "")) for name in names}
    refs = {name: (was, now) for name, (was, now) in pairs.items() if was != now}
    stashed = tuple(id for id in new.stashes if id not in old.stashes)
    dropped = {id: message for id, message in old.stashes.items() if id not in new.stashes}
    is_lost = any(name in old.files and name not in new.files for name in ESSENTIAL)
    if old.refs and refs.keys() >= old.refs.keys() and not is_lost:  # it may be another repository
        ids = "".join(f"{id}\n" for id in set(old.refs.values()))
        answer = git.ask(old.git_dir, "cat-file", "--batch-check", input=ids)
        is_lost = all(line.endswith(" missing") for line in (answer or "").splitlines())
    if not (refs or stashed or dropped or is_lost or old.head != new.head):
        return None
    lost = ""
    if is_lost:
        store.protect(content for _, content in old.files.values())
        lost = store.add(json.dumps(old.files).encode())
    return GitNews(top, old.git_dir, old.head, new.head, refs, stashed, dropped, lost, False)


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_an_object(entry: os.DirEntry[str]) -> bool:
    is_temporary = entry.name.startswith(("tmp_", ".tmp", "multi-pack-index"))
    return not is_temporary and entry.is_file(follow_symlinks=False)
