"""What changed: the state of each path before a call and after it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from msgspec import field

from dsh_acp.kernel import Context, Point
from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event
from dsh_acp.seams.tools import Call, Command, Intent, Result

DEFAULT_BUDGET_MB = 256


class FilesChanged(Event, frozen=True):
    """A call changed files."""

    type = "files/changed"
    lasting = True
    call: str
    changes: str
    """The name of their list, which `Changes.load` reads."""
    size: int = 0
    """In logs of earlier releases: how many bytes their new contents took."""


class GitChanged(Event, frozen=True):
    """A repository's HEAD, refs or stash changed while a command ran."""

    type = "git/changed"
    lasting = True
    call: str
    repository: str
    old_head: str
    new_head: str
    stashed: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    git_dir: str = ""
    """The folder of its history, if the store has a copy of that."""
    refs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each one's object before and after. It is empty where there was no such ref."""
    messages: tuple[str, ...] = ()
    """Those of the `dropped` stashes."""
    lost: str = ""
    """If the repository itself was removed: the content that lists its files."""
    is_new: bool = False
    uncertain: bool = False
    """As in `Change`."""


class TouchUp(Point[None]):
    """A program such as a hook runs, and may format what the agent changed. A rewind covers it."""

    call: str = ""
    """The call whose files it is for. By default, those of the whole turn."""


class ChildExecute(Point[Result]):
    """A subagent's call runs in this session's workspace. Its `Execute` is in its own session."""

    stages = ("outer", "cards", "recording", "rows")
    call: Call
    intent: Intent


class State(Data, frozen=True):
    kind: Literal["absent", "file", "link", "folder", "unknown"]
    """`unknown` is unreadable, no ordinary file, or past the budget for copies."""
    mode: int = 0
    content: str = ""
    """A link's target, or a file's SHA-256, by which `Changes.content` finds its bytes."""


ABSENT, UNKNOWN = State("absent"), State("unknown")
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}


class Change(Data, frozen=True):
    path: str
    """Relative to the workspace, if it is inside. No folder in it is a link."""
    before: State
    after: State
    linked: bool = False
    """Whether it became a hard link, so that writing to it would change another file too."""
    contested: bool = False
    """Whether another session wrote the path at the same time. No rewind takes it back."""
    mixed: bool = False
    """Whether it sums up several changes, and somebody else changed the path between them."""
    uncertain: bool = False
    """Whether the user or another program is as likely to have made it: only a check or a job ran,
    another session's command ran too, or the agent was killed. A rewind names it, and leaves it."""
    ignored: bool = False
    """Whether git ignores the path. It may hold secrets, so it is named and never shown."""

    @property
    def is_to_a_file(self) -> bool:
        """Whether a person would count the path as a file: it is no folder, and in no cache."""
        is_folder = {self.before.kind, self.after.kind} <= {"absent", "folder"}
        return not is_folder and _CACHES.isdisjoint(self.path.split("/"))

    @property
    def is_work(self) -> bool:
        """Whether this change counts as a file that the session changed."""
        return self.is_to_a_file and not (self.contested or self.uncertain)


class Hunk(Data, frozen=True):
    """A run of lines that a session changed. Lines keep their endings, and are not masked."""

    start: int
    """How many lines come before it in the file as it now is."""
    old: tuple[bytes, ...]
    new: tuple[bytes, ...]
    prompts: tuple[str, ...] = ()
    """The user's prompts that led to it, oldest first."""
    shared: bool = False
    """Whether somebody else has changed these lines too, so that `new` is not the session's own."""

    @property
    def end(self) -> int:
        return self.start + len(self.new)

    @property
    def line(self) -> int:
        """The hunk's first line, counted from 1. For a deletion, the line that follows it."""
        return self.start + 1


class Work(Data, frozen=True):
    """What is left of a session's own changes in one file."""

    change: Change
    """Their sum, from the file's state before the first to its state after the last."""
    now: State
    prompts: tuple[str, ...]
    lines: tuple[bytes, ...] | None = None
    """The file as it now is. None if it can only be taken as a whole: it is gone, a link, binary,
    very large or contested, or one of its versions has no copy."""
    hunks: tuple[Hunk, ...] = ()

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def changes_mode(self) -> bool:
        before, after = self.change.before, self.change.after
        return before.kind == after.kind == "file" and before.mode != after.mode == self.now.mode


class Changes(Protocol):
    """The record of what a session's calls did to files, and the copies of those files.

    A subagent that works in its parent's workspace has its parent's. The methods that are not
    async read from disk, and may be called from a thread.
    """

    def since(self, seq: int, *, claim_all: bool = False) -> dict[str, Change]:
        """The net change to each path from this record on. A rewind counts as a change too.

        Uncertain changes count only for a path that has no other, unless `claim_all` is set.
        """

    async def work(
        self,
        seq: int = 0,
        paths: Collection[str] | None = None,
        *,
        claim_all: bool = False,
        committed: Mapping[str, bytes] | None = None,
        committed_then: Mapping[str, Mapping[int, bytes]] | None = None,
    ) -> list[Work]:
        """The session's own hunks from this record on, in these files or in all, sorted by path.

        Uncertain changes count as somebody else's, unless `claim_all` is set. Hunks that a file's
        `committed` version already has are left out. Unsaved text counts as the file.
        `committed_then` has the version that was committed at the `seq` of a `FilesChanged`. A
        change towards that version, such as a stash, does not count as committed work.
        """

    def by_others(self, since: int) -> list[str]:
        """The workspace's files that other sessions have changed since a record's `time`."""

    def of_call(self, call: str) -> list[Change]:
        """What changed while a call ran that has just ended, with one change for each file."""

    def content(self, state: State, limit: int | None = None) -> bytes | None:
        """A file's bytes. None if the state is no file's, has no copy, or is over the limit."""

    def has_content(self, state: State) -> bool: ...

    def keep(self, data: bytes) -> str:
        """Store a file's bytes, and return the `content` of a state that has them."""

    async def capture(
        self, paths: Collection[str], *, keep: bool = False, unsaved: bool = False
    ) -> dict[str, State]:
        """The present state of each path. A path behind a link is absent.

        `keep` stores the contents, and `unsaved` takes them from the editor's buffers.
        """

    def editing(self, paths: Collection[str]) -> AbstractAsyncContextManager[None]:
        """A block that writes these paths itself, so that no running command is blamed for it."""

    def during_job(self, call: str, command: Command) -> AbstractAsyncContextManager[None]:
        """A block in which a command runs on after its call has ended."""

    def log(self, call: str, changes: Sequence[Change]) -> None:
        """Append `FilesChanged`. Only a call whose intent `restores` has to do so itself."""

    def save(self, changes: Sequence[Change]) -> str:
        """Store a list of changes, and return the name by which an event can refer to it."""

    def load(self, name: str) -> list[Change]: ...

    def limit_copies(self, ctx: Context, megabytes: int) -> None:
        """Set the budget for copies of commands' ignored output, until `ctx` closes."""


class Origins(Protocol):
    """The changes of all of a workspace's sessions, searched for the author of a line."""

    async def why(self, cwd: Path, path: Path, data: bytes, line: int) -> str:
        """Markdown that tells which session wrote a line, counted from 1, of a file that now holds
        `data`. The path has no links in it, and is relative to the workspace if it is inside."""
