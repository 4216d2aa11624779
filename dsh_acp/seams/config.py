"""The user's folders, and the config tree that the layers add up to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct, field

from dsh_acp.kernel import Layer, Row


class Home(Struct, frozen=True):
    """The agent's two folders. Both are `DSH_ACP_HOME` when that is set."""

    config: Path
    """What the user writes: `config.toml`, credentials."""
    data: Path
    """What the agent writes: sessions, grants, diagnostics."""


class Tree(Struct, frozen=True):
    preset: str
    presets: dict[str, str]
    """Every preset on offer, with its description."""
    rows: dict[str, Row]
    preset_is_default: bool = False
    """Whether the user has neither named a preset nor patched the default one."""
    pickers: dict[str, str] = field(default_factory=dict)
    """The `mode`, `model` and `thinking` that the preset itself names."""

    def rows_in(self, scope: str) -> list[Row]:
        return [row for row in self.rows.values() if row.scope == scope]


class Config(Protocol):
    version: str
    """The program's."""

    def resolve(
        self,
        preset: str | None = None,
        workspace: Sequence[Layer] = (),
        above: Sequence[Layer] = (),
    ) -> Tree:
        """Read the layers afresh. Without `preset`, the configured one is used."""


class WorkspaceConfig(Protocol):
    """Decides how much of a workspace's own config applies. Without it, none does."""

    def layers(self, cwd: Path) -> list[Layer]:
        """The project's config files, from the repository's root down to the workspace."""
