"""Where a session may read and write. The file tools and the sandbox keep the same boundary.

Paths are as they were given. Resolve them where the files are, which may be another machine.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Protocol

from dsh_acp.kernel import Context, Question

Mode = Literal["read-only", "plan", "ask", "auto", "full-access"]
"""The values of the `mode` option."""

READ_ONLY_MODES = ("read-only", "plan")

PROTECTED_IN_GIT = ("hooks", "config", "config.worktree", "commondir")
PROTECTED = (
    *(f".git/{name}" for name in PROTECTED_IN_GIT),
    *(".dsh", ".claude", ".mcp.json"),
    *(".zed", ".vscode", ".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".envrc"),
    *(".husky", ".githooks"),
)
"""What in a workspace would later run code outside the sandbox, or loosen policy."""


class Unreadable(Question[Callable[[Path], bool]]):
    """Listeners return a test for the files that must not be read, which searches leave out."""

    def combine(self, answers: list[Callable[[Path], bool]]) -> Callable[[Path], bool]:
        return lambda path: any(is_unreadable(path) for is_unreadable in answers)


class Boundary(Protocol):
    @property
    def workspace(self) -> Sequence[Path]:
        """The session's folder and its additional directories."""

    @property
    def writable(self) -> Sequence[Path]:
        """The workspace, and the folders that `allow_writing` added."""

    @property
    def readable(self) -> Sequence[Path]:
        """Other folders that can be read without asking, even inside a `secret` one."""

    @property
    def protected(self) -> Sequence[Path]:
        """What no command may change and no edit may change unasked, even where `writable`."""

    @property
    def secret(self) -> Sequence[Path]:
        """Key stores, which stay hidden whatever is opened around them. Each read of one asks."""

    def is_agents_own(self, path: Path) -> bool:
        """Whether a path is in a `readable` folder.

        Those are on this machine, whatever the target.
        """
        return any(map(Path(os.path.normpath(path)).is_relative_to, self.readable))

    def allow_reading(self, ctx: Context, folder: Path) -> None: ...

    def allow_writing(self, ctx: Context, folder: Path) -> None: ...
