"""Copies of the workspace in which tests can run at once, on this machine. They need git.

A copy has the uncommitted files too, and what is ignored and needed, such as `.env` and installed
packages. Editable installs, scripts and links that led to the original lead to the copy.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event


class Worktree(Data, frozen=True):
    """A copy of the repository. It is also a service, in a session that works in it."""

    name: str
    top: str
    """The top of the copy. The whole repository is copied, even if the workspace is a subfolder."""
    original: str
    """The top of the user's own checkout."""
    prefix: str
    """From either top to the workspace."""
    branch: str = ""
    doubts: tuple[str, ...] = ()
    """A Markdown sentence for each way in which the copy may still use the original's code, or may
    differ from what was asked for. With none, the service found no such way."""

    @property
    def workspace(self) -> Path:
        return Path(self.top, self.prefix)


class WorktreeEntered(Event, frozen=True):
    """The session works in this worktree from now on or, with no name, in the editor's folder."""

    type = "workspace/worktree"
    lasting = True
    name: str


class WorkspaceNoted(Event, frozen=True):
    """The repository as it was at the thread's first prompt."""

    type = "workspace/start"
    commit: str
    """It is empty before the repository's first."""
    uncommitted: str | None = None
    """Names a list of `Change`, whose `before` is each file that differed from the commit, from the
    top of the repository. It is empty if none did, and None if that is not known."""


class Version(Struct, frozen=True):
    """A file as git would hold it."""

    kind: Literal["file", "executable", "link"]
    data: bytes


class Start(Struct, frozen=True):
    """The files that a copy begins with, in place of the workspace's. Paths are from the top."""

    commit: str | None
    """Gives every other file that git does not ignore. With None, those are as they are now."""
    files: Mapping[str, Version | None]
    unknown: tuple[str, ...] = ()
    """The paths that stay as they are now, for want of a copy."""


class Contents(Struct, frozen=True):
    """What is new in a copy since it was made, or since it was last merged."""

    files: Mapping[str, tuple[Version | None, Version | None]]
    """Each changed file, from the top, before and now. None stands for no file."""
    patch: bytes
    """The same changes, for `git apply`."""
    rest: tuple[str, ...]
    """The Markdown names of what those leave out: ignored files, inner repositories and commits."""


class Worktrees(Protocol):
    async def make(
        self,
        name: str = "",
        *,
        since: int | None = None,
        keep: Collection[str] = (),
        on_branch: bool = False,
        start: Start | None = None,
    ) -> Worktree:
        """Copy the session's workspace as it now is on disk. Raises `Failure` if it cannot.

        With `since`, the copy lacks what the session changed from that record on, except in the
        paths of `keep`, which are spelled as in `Change`. 0 is the session's start, and
        `TurnSpan.start` a turn's. What others have changed since is there. A copy with `start`
        has none of that either, and cannot be `on_branch`.

        `on_branch` makes a linked git worktree, on a new branch. Otherwise the copy only borrows
        the repository's objects, and the repository is not written. `name` must be free.
        """

    def all(self) -> list[Worktree]:
        """The copies of this workspace that exist, whichever session made them."""

    def enter(self, ctx: Context, worktree: Worktree) -> None:
        """Have the session of `ctx` work in the copy, and provide `Worktree`, until it closes."""

    def variables(self, worktree: Worktree) -> dict[str, str]:
        """What a program in the copy needs in its environment, such as a PATH that leads there.

        A session that has entered the copy gets these by itself.
        """

    async def contents(self, worktree: Worktree) -> Contents: ...

    async def mark_merged(self, worktree: Worktree, files: Mapping[str, Version | None]) -> None:
        """Count the changes in these files from these versions on."""

    async def remove(self, worktree: Worktree) -> None:
        """Delete a copy, whatever it holds, so look at its `contents` first.

        A branch with new commits stays. Raises `Failure` if a session still works in the copy.
        """
