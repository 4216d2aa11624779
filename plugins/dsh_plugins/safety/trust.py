"""Remembers which workspaces the user trusts, and gives the others only their harmless config."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsh_acp.kernel import COMPANIONS, ConfigError, Context, Failure, Layer
from dsh_acp.lib.ledger import Ledger
from dsh_acp.seams.config import Home, WorkspaceConfig
from dsh_acp.seams.trust import Trust

needs = (Home,)
provides = (Trust, WorkspaceConfig)

MAX_CONFIG_BYTES = 2**20

_CONFIG = ".dsh/config.toml"
_FILES = (".dsh/hooks.json", ".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
_PROGRAMS = (".dsh/**/*.py", ".dsh/hooks/**/*", ".claude/hooks/**/*")


class TrustedWorkspaces(Trust, WorkspaceConfig):
    def __init__(self, home: Home) -> None:
        self._folder = home.data / "trust"

    def trusts(self, cwd: Path) -> bool:
        return bool(Ledger(self._folder, cwd).read())

    def trusts_config(self, cwd: Path) -> bool:
        trusted = Ledger(self._folder, cwd).read()
        return bool(trusted) and trusted == [self._digests(cwd)]

    def config_files(self, cwd: Path) -> list[Path]:
        files = [cwd / name for name in _FILES]
        files += [path for pattern in _PROGRAMS for path in cwd.glob(pattern)]
        layer = _read(cwd)
        if layer and layer.values != _harmless(layer.values):
            files += [cwd / _CONFIG, *(cwd / ".dsh" / use for use in _plugin_files(layer.values))]
        files += [f.with_suffix(end) for f in files if f.suffix == ".py" for end in COMPANIONS]
        return sorted({f for f in files if os.path.isfile(f) and "__pycache__" not in f.parts})

    def grant(self, cwd: Path) -> None:
        Ledger(self._folder, cwd).write([self._digests(cwd)])

    def revoke(self, cwd: Path) -> None:
        Ledger(self._folder, cwd).write([])

    def layer(self, cwd: Path) -> Layer | None:
        layer = _read(cwd)
        if layer is None or self.trusts_config(cwd):
            return layer
        return Layer(layer.origin, _harmless(layer.values))

    def _digests(self, cwd: Path) -> dict[str, str]:
        return {os.path.relpath(file, cwd): _digest(file) for file in self.config_files(cwd)}


def _read(cwd: Path) -> Layer | None:
    path = cwd / _CONFIG
    if not os.path.isfile(path):
        return None
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path} is larger than 1 MB, which is the limit for config.")
    return Layer.read(path)


def _harmless(values: dict[str, Any]) -> dict[str, Any]:
    """What can only pick among the user's own models, or tighten policy."""
    kept: dict[str, Any] = {key: values[key] for key in ("model", "thinking") if key in values}
    if str(values.get("mode")).lower() == "read-only":
        kept["mode"] = "read-only"
    rules = values.get("permissions")
    if isinstance(rules, dict):
        kept["permissions"] = {key: rules[key] for key in ("deny", "ask") if key in rules}
    return kept


def _plugin_files(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _plugin_files(value)
        elif key == "use" and str(value).endswith(".py"):
            yield os.path.expanduser(value)


def _digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    raise Failure(f"{path} cannot be read, so it cannot be trusted. Fix its permissions.")


def apply(ctx: Context) -> None:
    trust = TrustedWorkspaces(ctx[Home])
    ctx.provide(Trust, trust)
    ctx.provide(WorkspaceConfig, trust)
