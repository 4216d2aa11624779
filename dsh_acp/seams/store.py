"""Where logs are kept. A store deals in lines of JSON, and need not know what they mean."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from dsh_acp.kernel import Failure, Question
from dsh_acp.seams.data import Data, Json
from dsh_acp.seams.events import Event

FORMAT = 1


class StoreError(Failure):
    pass


class NoSuchSession(StoreError):
    def __init__(self, id: str) -> None:
        super().__init__(f"There is no session `{id}`.")
        self.id = id


class Header(Data, frozen=True):
    """The first line of a log."""

    version: int
    id: str
    cwd: str
    created: int
    parent: str | None = None
    """The session that this one is a subagent of."""
    forked_from: str | None = None
    directories: tuple[str, ...] = ()
    """The editor's other roots, when the session began."""

    def check_folder(self, cwd: Path) -> None:
        """Refuse to continue the session anywhere but in its own folder."""
        if Path(self.cwd) != cwd.resolve():
            raise Failure(f"Session {self.id} belongs to {self.cwd}. Open it from there.")


class Summary(Data, frozen=True):
    header: Header
    title: str
    updated: int


class Deleted(Data, frozen=True):
    """Emitted when a session is gone, for plugins that keep something about it elsewhere."""

    header: Header


class Moved(Question[object]):
    """A workspace's folder has moved, and its sessions are about to follow it.

    Listeners move what they keep under its path. They cannot wait, and may be asked twice.
    """

    old: str
    new: str
    sessions: list[str]


class WorkspaceMoved(Event, frozen=True):
    """Absolute paths in the events before this one begin with `old`."""

    type = "workspace/moved"
    lasting = True
    old: str
    new: str


class Journal(Protocol):
    """The right to write one log. Only one exists at a time, across all processes."""

    def append(self, lines: Sequence[Json]) -> None:
        """Write all of the lines, so that they outlive this process, or none of them."""

    def sync(self) -> None:
        """Wait until what is written would outlive a power cut. Runs in a thread."""

    def close(self) -> None: ...


class Store(Protocol):
    """`read`, `select`, `follow`, `page` and `summary` may be called from any thread."""

    def create(self, header: Header) -> Journal: ...

    def claim(self, id: str) -> tuple[Header, list[Json], Journal]:
        """Take an existing log for writing, and set a torn last line aside."""

    def is_claimed(self, header: Header) -> bool:
        """Whether some process holds the log for writing. A store that cannot tell says yes."""
        return True

    def read(self, id: str) -> tuple[Header, list[Json]]:
        """The log so far. Takes no lock and repairs nothing."""

    def select(self, header: Header, type: str) -> list[Json]:
        """The lines of one type. A store may have a quicker way than to read them all."""
        return [line for line in self.read(header.id)[1] if line["type"] == type]

    def follow(self, id: str) -> Iterator[list[Json]]:
        """An endless iterator, whose every item is the lines written since the one before.

        It never waits, takes no lock, and reads only what is new.
        """

    def page(self, cwd: Path | None, cursor: str | None) -> tuple[list[Summary], str | None]:
        """A page of the sessions of one workspace or of all, newest first, and the next cursor.

        Subagents' sessions are left out.
        """

    def summary(self, id: str) -> Summary: ...

    def delete(self, id: str) -> None: ...

    def move(self, header: Header, cwd: Path) -> None:
        """Make a session that is not open one of another workspace, with its `folder`."""
        raise StoreError(f"Session {header.id} belongs to {header.cwd}, and this store moves none.")

    def folder(self, header: Header) -> Path:
        """A local folder, which may not exist yet, for files that live and die with the log."""
