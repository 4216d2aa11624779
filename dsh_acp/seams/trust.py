"""Whether a workspace may run its own code. A stranger's repository may not."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct


class TrustChanged(Struct):
    """Emitted in a session when the user has trusted its workspace, or stopped."""


class Trust(Protocol):
    def trusts(self, cwd: Path) -> bool:
        """Whether the user has trusted the workspace, so that a program may run its code."""

    def trusts_config(self, cwd: Path) -> bool:
        """Whether the workspace is trusted, and its `config_files` have not changed since.

        This reads the files. Ask before loading one of them, not at every step.
        """

    def trusted_files(self, cwd: Path) -> list[Path]:
        """The files among `config_files` that may be loaded now."""
        return self.config_files(cwd) if self.trusts_config(cwd) else []

    def config_files(self, cwd: Path) -> list[Path]:
        """The project's files that could load a plugin, start a program or loosen policy."""

    def grant(self, cwd: Path) -> None: ...

    def revoke(self, cwd: Path) -> None: ...
