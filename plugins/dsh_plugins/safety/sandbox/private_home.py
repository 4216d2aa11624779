"""A workspace's private home: what `~` and `$HOME` mean to its commands.

Tools write their caches and state there. The user's toolchains, configs and downloads appear in it
as links, which the sandbox keeps read-only. It has the same path inside and outside the sandbox, so
a project that refers to something in it also works in the user's terminal.
"""

import fcntl
import glob
import hashlib
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from dsh_acp.lib import git, home, toolchains
from dsh_acp.lib.programs import search_path
from dsh_acp.lib.storage import write_atomically
from dsh_acp.lib.toolchains import DOWNLOAD_TOPS
from dsh_plugins.safety.sandbox.links import opened

_NOT_A_DOWNLOAD = re.compile(r"\.(?!mise).*|__dirlock|.*\.(lck|lock|part|tmp)|envs\.toml")
_GIT_CONDITION = re.compile(rb'("gitdir(?:/i)?:)([~.])(?=/)')
_LINKED_BY_NAME = (*toolchains.CONFIG_FILES, *toolchains.CARGO_DOWNLOADS)
# What follows each top in its pattern.
_RESTS = [
    each.removeprefix(top) for each, top in zip(toolchains.DOWNLOADS, DOWNLOAD_TOPS, strict=True)
]


def place_for(workspace: str, data: Path) -> Path:
    name = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    # node-gyp and many scripts cannot work under a path with a space in it.
    if sys.platform == "darwin" and data.parent.name == "Application Support":
        data = data.parent.with_name("Caches") / data.name
    return Path(os.path.realpath(data), "homes", name)


def git_conditions() -> set[Path]:
    """The user's git configs that have a condition on a folder under `~`, or beside them."""
    conditions = git.user_config().matching(r"includeif\.gitdir(/i)?:[~.]/.*")
    return {setting.file for setting in conditions if setting.file}


class PrivateHome:
    def __init__(self, place: Path, fallback: "PrivateHome | None" = None) -> None:
        """`fallback` is a home whose downloads this one also shows."""
        self.place, self.folder, self.fallback = place, place / "home", fallback
        self.configs = place / "configs"
        """Copies of the user's configs that had to be changed. Commands can only read them."""
        self._merged: dict[Path, tuple[int, int]] = {}

    def make(self) -> Path:
        """The user may delete it at any time."""
        if not os.access(self.folder, os.F_OK):
            self.place.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            self.configs.mkdir(exist_ok=True)
        return self.folder

    def furnish(self, shown: Collection[Path]) -> list[str]:
        """Link what the user has. Returns the names that a command had replaced with its own."""
        self.make()
        names = {name: path for path in shown if (name := _name_of(path))}
        there = set(map(str, shown))
        movable = zip(_LINKED_BY_NAME, home.places(_LINKED_BY_NAME), strict=True)
        names |= {name: path for name, path in movable if str(path) in there}
        with_conditions = git_conditions()
        for name, path in names.items():
            if any(os.path.samefile(file, path) for file in with_conditions):
                names[name] = self._with_real_conditions(name, path)
        programs = {_name_of(Path(folder)) for folder in search_path() if _is_in_home(folder)}
        replaced = []
        for name, path in sorted(names.items()):
            with suppress(OSError):  # it lies in a folder that is linked as a whole
                if name in programs:
                    self._merge(name, path, only_files=True)
                elif not _has_own_rule(name) and self._link(name, path):
                    replaced.append(name)
        for name, folder in self._downloads():
            with suppress(OSError):
                self._merge(name, folder)
        return replaced

    @contextmanager
    def lending(self, paths: Iterable[Path]) -> Iterator[None]:
        """Make `~/name` lead to each of these paths of the user's home, for the length of the
        block.

        Commands of several processes share the home, and any may be killed. So each holds a lock
        for each link, and a link that nobody holds is removed by the next command.
        """
        self.make()
        names = sorted({_name_of(path) for path in paths if home.parts_in_home(path)})
        try:
            with ExitStack() as locks:
                self._take_back(keeping=names)
                for name in names:
                    with suppress(OSError):  # a folder around it is lent already
                        locks.callback(os.close, self._hold(name))
                        self._lend(name)
                yield
        finally:
            self._take_back()

    def _link(self, name: str, path: Path) -> bool:
        """A config must not stay shadowed by what `npm config set` wrote in its place."""
        parent, last = os.path.split(name)
        with opened(self.folder, parent) as folder:
            if folder.target(last) == str(path):
                return False
            if folder.target(last):  # as after the user has moved that config
                folder.unlink(last)
            is_taken = folder.has(last)
            if is_taken and not path.is_file():
                return False
            if is_taken:
                folder.move_out(last, self._record("replaced", name))
            folder.link(last, path)
            return is_taken

    def _downloads(self) -> Iterator[tuple[str, Path]]:
        for top, rest, users in zip(DOWNLOAD_TOPS, _RESTS, home.places(DOWNLOAD_TOPS), strict=True):
            sources = [users, *([self.fallback.folder / top] if self.fallback else [])]
            for source in sources:
                if os.access(source, os.F_OK):
                    for found in glob.glob(f"{glob.escape(str(source))}{rest}/"):
                        yield top + found[len(str(source)) : -1], Path(found)

    def _merge(self, name: str, source: Path, *, only_files: bool = False) -> None:
        """Link each entry that the private folder lacks, and unlink those that are gone."""
        with opened(self.folder, name) as folder:
            stamps = source.stat().st_mtime_ns, os.fstat(folder.descriptor).st_mtime_ns
            if self._merged.get(source) == stamps:
                return
            theirs, ours = set(os.listdir(source)), set(folder.names())
            for entry in ours - theirs:
                if folder.target(entry) == f"{source}/{entry}":
                    folder.unlink(entry)
            for entry in theirs - ours:
                is_wanted = not only_files or os.path.isfile(f"{source}/{entry}")
                if is_wanted and not _NOT_A_DOWNLOAD.fullmatch(entry):
                    folder.link(entry, f"{source}/{entry}")
            self._merged[source] = stamps[0], os.fstat(folder.descriptor).st_mtime_ns

    def _hold(self, name: str) -> int:
        while True:
            lock = os.open(self._record("lent", name), os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(lock, fcntl.LOCK_SH)
            if os.fstat(lock).st_nlink:
                return lock
            os.close(lock)  # it was taken back while we waited

    def _lend(self, name: str) -> None:
        (parent, last), path = os.path.split(name), home.real_home() / name
        with opened(self.folder, parent) as folder:
            if folder.target(last) != str(path):
                if folder.has(last):
                    folder.move_out(last, self._record("aside", name))
                folder.link(last, path)

    def _take_back(self, keeping: Iterable[str] = ()) -> None:
        for record in home.entries(self.place / "lent"):
            name = unquote(record.name, errors="surrogateescape")
            if name in keeping:
                continue
            with suppress(OSError), open(record) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(OSError):  # a folder around it has gone
                    self._restore(name, self.place / "aside" / record.name)
                record.unlink()

    def _restore(self, name: str, aside: Path) -> None:
        parent, last = os.path.split(name)
        with opened(self.folder, parent, make=False) as folder:
            if folder.target(last) == str(home.real_home() / name):
                folder.unlink(last)
            if os.path.lexists(aside) and not folder.has(last):
                folder.move_in(aside, last)

    def _with_real_conditions(self, name: str, config: Path) -> Path:
        """A copy of a git config whose `includeIf "gitdir:~/work/"` still means the user's home.

        Otherwise commits would quietly get another of their identities.
        """
        starts = {b"~": home.real_home(), b".": Path(os.path.realpath(config)).parent}
        text = _GIT_CONDITION.sub(
            lambda found: found[1] + os.fsencode(starts[found[2]]), config.read_bytes()
        )
        copy = self._record("configs", name)
        if not copy.exists() or copy.read_bytes() != text:
            write_atomically(copy, text, sync=False)
        return copy

    def _record(self, kind: str, name: str) -> Path:
        """A place beside the home, where no command can write."""
        (self.place / kind).mkdir(exist_ok=True)
        return self.place / kind / quote(name, safe="", errors="surrogateescape")


def _name_of(path: Path) -> str:
    return "/".join(home.parts_in_home(path) or ())


def _is_in_home(folder: str) -> bool:
    return bool(home.parts_in_home(Path(folder)))


@cache
def _has_own_rule(name: str) -> bool:
    """Whether a link to the whole of it would keep a tool from adding to its downloads."""
    tops = (*DOWNLOAD_TOPS, toolchains.MAVEN_REPOSITORY, toolchains.GRADLE_CACHES)
    return any(f"{top}/".startswith(f"{name}/") or name.startswith(f"{top}/") for top in tops)
