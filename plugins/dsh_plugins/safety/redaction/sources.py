"""The files on this machine from which secrets are learnt. Each is read again when it changes.

They are the project's dotenv files, and the toolchains' configs in the home folder.
"""

import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git, home, text
from dsh_acp.lib.folder_index import FolderIndex, may_hold_secrets, shared_index
from dsh_acp.lib.secrets import known
from dsh_acp.lib.secrets.masks import MIN_LENGTH, Secret
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.edits import FileSeen
from dsh_acp.seams.events import Prompted, Replied
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session

MAX_BYTES = 2**20
WALK_AFTER_SECONDS = 0.2
IDLE_TO_SEARCHING = 20
"""Without inotify, how many times as long as a search took passes before output causes another."""

_EXAMPLE = r"(?i)\b(example|sample|template|tmpl|dist|defaults?|schema)\b"
# A long word that is no path, or a setting.
_MAY_BE_A_SECRET = rf"(?<!\S)[^\s/]{{{MIN_LENGTH}}}|\w=\S|://\S+@|[A-Z]\"?: "


class Sources:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        self._indexes: dict[Path, FolderIndex] = {}
        self._listings: dict[str, list[str]] = {}
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        self._public: set[str] = set()
        self._next_search = 0.0
        self._project = home.project_around(self._session.local_cwd)  # commands can read all of it
        # What a reopened session has read is compared with the file before any walk ends.
        self.add(Path(path) for path in {seen.path for seen in self._session.all(FileSeen)})

    @cached_property
    def _configs(self) -> list[str]:
        return home.config_places(self._session.local_cwd.resolve())

    async def prepare(self) -> None:
        """Walk the workspace while the user types."""
        await anyio.sleep(WALK_AFTER_SECONDS)
        await self._walk()

    def add(self, paths: Iterable[Path]) -> None:
        """Follow those paths that are named like sources of secrets, wherever they are."""
        for path in paths:
            if may_hold_secrets(path.name) or str(path) in self._configs:
                self._stamps.setdefault(str(path), None)

    async def search(self) -> None:
        """Find every source that there is now."""
        await self._walk()
        self._search(may_wait=True)

    def refresh_for(self, coming: object) -> None:
        """`coming` is about to be masked: an event, a piece of output, or a file."""
        if isinstance(coming, Prompted):
            self._read_credentials()
            self._search(may_wait=bool(re.search(_MAY_BE_A_SECRET, text_of(coming.content))))
            return
        if isinstance(coming, Path):
            self.add([coming])
        self.refresh()

    def refresh(self) -> None:
        """Learn what has changed, as far as that is known at next to no cost."""
        started = time.monotonic()
        is_due = started > self._next_search
        for index in self._indexes.values():
            if index.is_watched or (index.is_complete and is_due):
                self._follow(index)
        if is_due:
            self._next_search = started + (time.monotonic() - started) * IDLE_TO_SEARCHING
        changed = [path for path, stamp in self._stamps.items() if _stamp(path) != stamp]
        # Examples come first, since they tell which values are public.
        for path in sorted(changed, key=lambda path: (not is_example(path), len(path), path)):
            self._read(path)

    def learn(self, path: str, data: bytes, committed: bytes = b"") -> None:
        """Learn from a source, of which the `committed` version is public."""
        from dsh_acp.lib.secrets.finding import in_file, looks_issued

        found = list(in_file(text.decode(data)))
        published = {secret.value for secret in in_file(text.decode(committed))}
        if is_example(path):
            published |= {secret.value for secret in found}
        self._public |= published
        secrets = []
        for secret in found:
            is_harmless = secret.value in self._public or self._was_written_by_the_model(secret)
            if secret.value not in published and (looks_issued(secret.value) or not is_harmless):
                # Masked everywhere, a password that is the project's name would hide its paths.
                is_word = secret.value in str(self._session.cwd)
                secrets.append(Secret(secret.name, secret.value, is_word))
        known().add(*secrets)

    async def _walk(self) -> None:
        for index in self._current_indexes():
            if not index.is_complete:
                await run_sync(index.paths, abandon_on_cancel=True)

    def _search(self, may_wait: bool) -> None:
        for path in self._configs:
            if path not in self._stamps and os.access(path, os.F_OK):
                self._stamps[path] = None
        for index in self._current_indexes():
            if index.is_complete or may_wait:
                self._follow(index)
            else:  # the top will do for a text that has nothing like a secret in it
                with suppress(OSError):
                    self.add(Path(index.root, name) for name in os.listdir(index.root))
        self.refresh()

    def _current_indexes(self) -> list[FolderIndex]:
        boundary = self._ctx[Boundary]
        roots = (self._session.local_cwd, *boundary.workspace)
        for root in (*roots, self._project):
            if root not in self._indexes and os.path.isdir(root):
                self._indexes[root] = shared_index(self._ctx, root, boundary.secret)
        return list(self._indexes.values())

    def _follow(self, index: FolderIndex) -> None:
        paths = index.paths()
        if paths is not self._listings.get(index.root):
            self._listings[index.root] = paths
            self.add(map(Path, paths))

    def _read(self, path: str) -> None:
        from dsh_acp.lib.secrets.finding import in_file

        stamp, data = _stamp(path), b""
        if stamp:
            with suppress(OSError), open(path, "rb") as file:  # no command could read it either
                data = file.read(MAX_BYTES)
        has_news = any(secret.value not in known().values for secret in in_file(text.decode(data)))
        asks_git = has_news and path not in self._configs and not is_example(path)
        self.learn(path, data, _committed(Path(path)) if asks_git else b"")
        self._stamps[path] = stamp

    def _read_credentials(self) -> None:
        """Reading the store makes all its keys known."""
        if credentials := self._ctx.get(Credentials):
            with suppress(Failure):  # whoever needs a key reports a damaged file
                credentials.names()

    def _was_written_by_the_model(self, secret: Secret) -> bool:
        """A placeholder that the model made up is no secret from it."""
        if secret.value in known().values:
            return False
        calls = (call for reply in self._session.all(Replied) for call in reply.message.calls)
        setting = rf"{re.escape(secret.name)}=[\\\"']*{re.escape(secret.value)}[\\\"' ]"
        texts = (call.arguments for call in calls if secret.value in call.arguments)
        return any(re.search(setting, arguments) for arguments in texts)


def is_example(path: str) -> bool:
    return bool(re.search(_EXAMPLE, os.path.basename(path)))


def _committed(path: Path) -> bytes:
    if git.checkout_of(path.parent):
        with suppress(Failure):  # if git gives no answer, nothing counts as public
            return git.run(path.parent, "cat-file", "blob", f"HEAD:./{path.name}", seconds=5).stdout
    return b""


def _stamp(path: str) -> tuple[int, ...] | None:
    """A file's inode, size and change time.

    None for a pipe or the like, whose opening would block.
    """
    try:
        info = os.stat(path)
    except OSError:
        return None
    return (info.st_ino, info.st_size, info.st_ctime_ns) if stat.S_ISREG(info.st_mode) else None
