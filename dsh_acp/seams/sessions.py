"""Opening sessions. Each gets a scope of its own, with its preset's plugins in it."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Context, Layer, Point, Question, Scope
from dsh_acp.seams.config import Tree
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Record
from dsh_acp.seams.store import Header


class Opening(Struct, frozen=True):
    """What a session is opened with. It is also a service in that session."""

    cwd: Path
    id: str | None = None
    """The session to continue. Without it, a new one begins."""
    directories: tuple[Path, ...] = ()
    """Folders that count as part of the workspace."""
    mcp_servers: tuple[Json, ...] = ()
    system_prompt: Json | None = None
    parent: str | None = None
    layers: tuple[Layer, ...] = ()
    """Config for this session alone, above all other layers."""
    keeps_its_id: bool = False
    """Whether its id can be opened again even if it never gets a prompt."""


class Preparing(Point[None]):
    """The last moment to change the session's plugins: before `Opened`, and before each turn."""

    opening: bool


class Opened(Point[None]):
    """The session's plugins are running. Raising here refuses the session."""

    new: bool


class FindPending(Question[list[str]]):
    """Listeners name what closing an idle session would lose, as in "Job running"."""


class Sessions(Protocol):
    async def open(self, opening: Opening, attach: Callable[[Context], None]) -> Scope:
        """The session's scope; closing that closes the session.

        `attach` runs before any plugin, to provide the front end's services and to follow the log.
        """

    def follow(self, cwd: Path, id: str | None = None) -> None:
        """Bring a folder's sessions here if it was renamed or moved. Call this before a listing."""

    def read(self, id: str) -> tuple[Header, list[Record]]:
        """A session's log so far, whether or not it is open somewhere."""

    async def fork(self, id: str, turns: int | None = None, worktree: str = "") -> str:
        """Copy a session's first `turns` turns, or all that have finished. Gives the copy's id.

        The session may be open. The copy is not: `open` it, in the same workspace. It works
        in the named `worktree`, or else its model is told which files later turns have changed.
        """

    def delete(self, id: str) -> None:
        """Delete a session with those of its subagents, and emit `Deleted` for each."""

    def tree(self, scope: Scope, preset: str | None = None) -> Tree:
        """What the config now adds up to for a session, with its own preset or another."""

    async def reload(self, scope: Scope, *, keep_mounted: bool = True) -> None:
        """Bring a session's plugins in line with its tree. Those mounted in memory can stay."""
