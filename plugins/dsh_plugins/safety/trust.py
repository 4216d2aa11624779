"""Remembers which workspaces the user trusts, and gives the others only their harmless config."""

import copy
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, product
from pathlib import Path
from typing import Any

from dsh_acp.kernel import COMPANIONS, ConfigError, Context, Failure, Layer
from dsh_acp.lib.globs import from_folder
from dsh_acp.lib.ledger import Ledger
from dsh_acp.lib.setup_places import CONFIG, HOOKS, OWN_SERVERS, SERVERS, project_folders
from dsh_acp.seams.config import Home, WorkspaceConfig
from dsh_acp.seams.trust import Trust

needs = (Home,)
provides = (Trust, WorkspaceConfig)

MAX_CONFIG_BYTES = 2**20

_PROGRAMS = (".dsh/**/*.py", ".dsh/hooks/**/*", ".claude/hooks/**/*")


class TrustedWorkspaces(Trust, WorkspaceConfig):
    def __init__(self, home: Home) -> None:
        self._folder = home.data / "trust"

    def trusts(self, cwd: Path) -> bool:
        return bool(Ledger(self._folder, cwd).read())

    def trusts_config(self, cwd: Path) -> bool:
        trusted = Ledger(self._folder, cwd).read()
        return bool(trusted) and trusted[0] == _digests(cwd, _own_files(cwd))

    def trusted_files(self, cwd: Path) -> list[Path]:
        """The groups are judged apart, so that a new file of another tool's stops no hook."""
        trusted, own = Ledger(self._folder, cwd).read(), _own_files(cwd)
        if not trusted or trusted[0] != _digests(cwd, own):
            return []
        groups = (group for group in _other_groups(cwd) if _digests(cwd, group) in trusted[1:])
        return [*chain.from_iterable(groups), *own]

    def config_files(self, cwd: Path) -> list[Path]:
        return [*chain.from_iterable(_other_groups(cwd)), *_own_files(cwd)]

    def grant(self, cwd: Path) -> None:
        groups = _own_files(cwd), *_other_groups(cwd)
        Ledger(self._folder, cwd).write([_digests(cwd, files) for files in groups])

    def revoke(self, cwd: Path) -> None:
        Ledger(self._folder, cwd).write([])

    def layers(self, cwd: Path) -> list[Layer]:
        found = {folder: layer for folder in project_folders(cwd) if (layer := _read(folder))}
        trusted, layers = self.trusted_files(cwd) if found else [], []
        for folder, layer in found.items():
            values = layer.values if folder / CONFIG in trusted else _harmless(layer.values)
            layers.append(
                Layer(layer.origin, values if folder == cwd else _seen_from(folder, values))
            )
        return layers


def _own_files(folder: Path) -> list[Path]:
    files = [folder / name for name in (*HOOKS, OWN_SERVERS)]
    files += [path for pattern in _PROGRAMS for path in folder.glob(pattern)]
    layer = _read(folder)
    if layer and layer.values != _harmless(layer.values):
        files += [folder / CONFIG, *(folder / ".dsh" / use for use in _plugin_files(layer.values))]
    files += [f.with_suffix(end) for f in files if f.suffix == ".py" for end in COMPANIONS]
    return sorted({f for f in files if os.path.isfile(f) and "__pycache__" not in f.parts})


def _other_groups(cwd: Path) -> list[list[Path]]:
    """The files of each folder above the workspace, and each list of servers of another tool."""
    folders = project_folders(cwd)
    lists = (folder / name for folder in folders for name in SERVERS if name != OWN_SERVERS)
    return [*map(_own_files, folders[:-1]), *([file] for file in lists if os.path.isfile(file))]


def _digests(cwd: Path, files: list[Path]) -> dict[str, str]:
    return {os.path.relpath(file, cwd): _digest(file) for file in files}


def _seen_from(folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """A deny or ask rule of an outer folder also covers its paths as counted from that folder."""
    values = copy.deepcopy(values)
    for decision, kind in product(("deny", "ask"), ("reads", "writes")):
        with suppress(LookupError, TypeError):  # the policy reports a table of the wrong shape
            patterns = values["permissions"][decision][kind]
            if isinstance(patterns, list):
                patterns += filter(None, [from_folder(folder, str(each)) for each in patterns])
    return values


def _read(cwd: Path) -> Layer | None:
    path = cwd / CONFIG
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
