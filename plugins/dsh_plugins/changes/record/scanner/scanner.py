"""Keeps a snapshot of one folder, and tells each session what changed while its command ran."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from stat import S_IMODE, S_ISDIR, S_ISLNK, S_ISREG

from msgspec import Struct

from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_plugins.changes.record.scanner import expiry, manifest
from dsh_plugins.changes.record.scanner.copier import Copier
from dsh_plugins.changes.record.scanner.git import Git, IgnoreRules
from dsh_plugins.changes.record.scanner.messages import (
    FOLDER,
    Bookmark,
    Findings,
    Found,
    GitNews,
    ScanRequest,
    Setup,
    Signature,
    State,
    place_of,
)
from dsh_plugins.changes.record.scanner.repository import (
    Histories,
    History,
    Repositories,
    news_between,
)
from dsh_plugins.changes.record.scanner.tree import UNSEEN, Entry, Moves, Tree
from dsh_plugins.changes.record.scanner.watcher import Watcher

MANY_FILES = 500
"""Fewer files are copied in less time than it takes to read git's index."""
SMALL_BYTES = 2**20
"""So much fits at each scan even when a budget is used up, so that source files stay covered."""

ABSENT: State = ("absent", 0, "")
UNKNOWN: State = ("unknown", 0, "")


class Window(Struct):
    """How things were at a session's last scan."""

    running: str
    moves: Moves
    histories: Histories


class Scanner:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._git = setup, Git()
        self._store = SnapshotStore(setup.store, setup.workspace)
        self._store.open()
        self._manifest = manifest.Manifest(setup.store, setup.root)
        self._copier = Copier(setup.root, self._store, self._git)
        self._windows: dict[str, Window] = {}
        self._unkept: set[str] = set()
        self._copied = {False: 0, True: 0}  # the bytes of present files, by `is_made`
        self._output_bytes = 0
        self._trims_due = 0
        self._is_first = True

    def scan(self, request: ScanRequest) -> Findings:
        if not self._manifest.exists:
            raise OSError(f"{self._store.folder} was deleted")
        self._git.program, self._git.environment = request.git
        self._output_bytes = request.output_bytes
        with expiry.scanning(self._store):
            if self._is_first:
                self._begin()
            moves = self._tree.update(request.everything)
            histories = self._repositories.refresh(self._setup.max_bytes)
            learnt = self._keep(moves, retry=request.everything)
            for window in self._windows.values():
                window.moves = moves | window.moves
            ended = self._windows.pop(request.session, None)
            ended = (ended or self._window_since(request.since)) if request.since else None
            changes = list(self._changes(ended.moves)) if ended else []
            news = list(self._news(ended.histories, histories)) if ended else []
            bookmark = self._manifest.append(learnt, self._tree.entries, histories)
        if request.running:
            self._windows[request.session] = Window(request.running, {}, histories)
        return Findings(changes, news, self._not_agreed() if request.running else [], bookmark)

    def tidy(self) -> None:
        """The work that no command has to wait for."""
        store, max_bytes = self._store, self._setup.max_bytes
        if self._is_first:
            self._is_first = False
            self._manifest.drop_the_dead()
        if self._windows:
            self._rules.start_git_ahead()
        if self._copier.added > SMALL_BYTES:
            # Twice, since what this scan replaced is needed until the session has logged it.
            self._copier.added, self._trims_due = 0, 2
        if self._trims_due:
            self._trims_due -= 1
            output = store.total(is_output=True)
            total = output + store.total(is_output=False)
            if output > self._output_bytes or total > max_bytes * expiry.STORE_TO_WORKSPACE:
                expiry.trim(store, max_bytes, self._output_bytes)

    def _begin(self) -> None:
        root, watcher = self._setup.root, Watcher(self._setup.root)
        if self._setup.watch:
            watcher.open()
        rules = self._rules = IgnoreRules(self._git, root, self._store.folder)
        self._repositories = Repositories(self._git, self._store, root, rules.top)
        self._tree = Tree(root, self._setup.skipped, rules, self._repositories, watcher)

    def _keep(self, moves: Moves, retry: bool) -> list[str]:
        """Keep the contents of what has changed. Gives the paths whose entries are new."""
        entries, copier = self._tree.entries, self._copier
        self._unkept -= moves.keys()
        files = self._note(moves)
        if self._is_first:
            self._inherit(files)
        for index in self._repositories.indexes(reread=len(files) > MANY_FILES):
            copier.let_objects_stand(files, index)
        made = {path: files.pop(path) for path, entry in list(files.items()) if entry.is_made}
        # Half, so that there is room for the versions before.
        self._copy(made, self._output_bytes // 2, at_least=SMALL_BYTES)
        waiting = {p: entries[p] for p in self._unkept} if retry or copier.ran_out_of_time else {}
        copier.ran_out_of_time = False
        self._unkept.update(self._copy(files, self._setup.max_bytes, at_least=SMALL_BYTES))
        kept_now = waiting.keys() - self._copy(waiting, self._setup.max_bytes, at_least=0)
        self._unkept -= kept_now
        return [*(path for path, old in moves.items() if old != entries.get(path)), *kept_now]

    def _a_command_ran(self) -> bool:
        """Whether a command is running.

        While only a job runs, a new file may well be the user's.
        """
        return any(window.running == "command" for window in self._windows.values())

    def _note(self, moves: Moves) -> dict[str, Entry]:
        """Gives the files among them, which need a copy."""
        by_command = self._a_command_ran()
        files, entries = {}, self._tree.entries
        for path, old in moves.items():
            if old and old.content and not old.blob:
                self._copied[old.is_made] -= old.stamp.size
            entry = entries.get(path)
            if entry is None:
                continue
            if entry.ignored and old:
                entry.is_made = old.is_made and (by_command or old.stamp == entry.stamp)
            elif entry.ignored:
                entry.is_made = by_command
            if S_ISREG(entry.stamp.mode):
                files[path] = entry
            elif S_ISLNK(entry.stamp.mode):
                with suppress(OSError):
                    entry.target = os.fsencode(os.readlink(self._setup.root / path))
        return files

    def _inherit(self, files: dict[str, Entry]) -> None:
        """Take the files that an earlier scanner copied out of `files`."""
        earlier = self._manifest.inherit()
        stored = {name for name, *_ in self._store.listing()} if earlier else set()
        for path, old in earlier.items():
            entry = files.get(path)
            if entry and entry.stamp == old.stamp and not old.unsure:
                entry.is_made = old.is_made
                if old.content in stored:
                    files.pop(path).content = old.content
                    self._copied[entry.is_made] += entry.stamp.size

    def _copy(self, files: Mapping[str, Entry], budget: int, at_least: int) -> list[str]:
        if not files:
            return []
        is_made = next(iter(files.values())).is_made
        room = max(budget - self._copied[is_made], at_least)
        left = self._copier.copy(files, room, self._a_command_ran())
        self._copied[is_made] += sum(entry.stamp.size for entry in files.values() if entry.content)
        return left

    def _not_agreed(self) -> list[str]:
        tree = self._tree
        folders = [f"{folder}/" for folder in tree.too_full if not tree.entries[folder].is_made]
        unkept = [*self._unkept, *folders, *self._repositories.unkept()]
        agreed = self._store.agreed() if unkept else set()
        root = self._setup.root
        return sorted(path for path in unkept if f"{root}/{place_of(path)}" not in agreed)

    def _window_since(self, bookmark: Bookmark) -> Window:
        path, now = self._store.folder / "manifests" / bookmark.manifest, self._tree.entries
        then, histories = manifest.read(path, bookmark.offset)
        moves: Moves = {}
        for name in sorted(then.keys() | now.keys()):
            old, above = then.get(name), moves.get(name.rpartition("/")[0])
            if old is None and above and (above is UNSEEN or _is_unlisted(above)):
                moves[name] = UNSEEN
            elif old != now.get(name):
                moves[name] = old
        return Window("", moves, histories)

    def _changes(self, moves: Moves) -> Iterator[Found]:
        now = self._tree.entries
        pairs = {
            path: (old, now.get(path))
            for path, old in sorted(moves.items())
            if old is not UNSEEN and not _is_surely_same(old, now.get(path))
        }
        self._copier.take_from_git(entry for pair in pairs.values() for entry in pair if entry)
        replaced = []
        for path, (old, new) in pairs.items():
            before, after = _state(old), _state(new)
            signatures = _signature(old), _signature(new)
            if before == after and (before != UNKNOWN or signatures[0] == signatures[1] != FOLDER):
                continue
            if old and old.content:
                replaced.append(old.content)
            ignored = any(entry and entry.ignored for entry in (old, new))
            time = new.stamp.changed if new else None
            yield Found(path, before, after, _is_newly_linked(old, new), ignored, signatures, time)
        if replaced:
            self._store.renew(replaced)

    def _news(self, before: Histories, after: Histories) -> Iterator[GitNews]:
        for top, known in (after | before).items():
            if top not in after and os.path.exists(f"{known.git_dir}/HEAD"):
                continue  # it is only out of sight
            old, new = (side.get(top, History(known.git_dir)) for side in (before, after))
            if old != new and (news := news_between(self._git, self._store, top, old, new)):
                yield news


def _is_unlisted(entry: Entry) -> bool:
    return S_ISDIR(entry.stamp.mode) and not entry.is_listed


def _is_surely_same(old: Entry | None, new: Entry | None) -> bool:
    if not (old and new):
        return old is new
    if _is_unlisted(old) and S_ISDIR(new.stamp.mode):
        return old.is_cache or old.is_made or old.stamp == new.stamp
    return old.stamp == new.stamp and not old.unsure and old.is_listed == new.is_listed


def _state(entry: Entry | None) -> State:
    if entry is None or entry.is_cache:
        return ABSENT
    if entry.is_listed:
        return "folder", S_IMODE(entry.stamp.mode), ""
    if entry.content:
        return "file", S_IMODE(entry.stamp.mode), entry.content
    return ("link", 0, os.fsdecode(entry.target)) if entry.target else UNKNOWN


def _signature(entry: Entry | None) -> Signature:
    if entry is None:
        return None
    return FOLDER if S_ISDIR(entry.stamp.mode) else (entry.stamp.size, entry.stamp.modified)


def _is_newly_linked(old: Entry | None, new: Entry | None) -> bool:
    if not (new and new.content and new.stamp.links > 1):
        return False
    return not old or old.stamp.links == 1 or old.stamp.inode != new.stamp.inode
