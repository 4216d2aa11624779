"""Build tools write outside the workspace. They get caches of their own, which no build of the
user's will trust."""

import os
from contextlib import suppress
from pathlib import Path

_VARIABLES = (
    *("GOCACHE", "GOLANGCI_LINT_CACHE", "npm_config_cache", "YARN_CACHE_FOLDER"),
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR", "ZIG_GLOBAL_CACHE_DIR"),
    "BUN_INSTALL_CACHE_DIR",
)
# Each such check would be a question about a host.
_NO_UPDATE_CHECKS = {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def variables(cache: Path, downloads: Path) -> dict[str, str]:
    private = {name: f"{cache}/{name.lower()}" for name in _VARIABLES}
    if "GOMODCACHE" not in os.environ and not (_go_path() / "pkg").is_dir():
        private["GOPATH"] = str(downloads / "go")
    if not (_cargo_home() / "registry").is_dir():
        private["CARGO_HOME"] = str(_private_cargo_home(downloads / "cargo"))
    return private | _NO_UPDATE_CHECKS


def download_folders() -> list[Path]:
    """Private copies of these would lack what the user has fetched, so builds would need the
    network. They stay shared, and only a command that is there to download writes to them."""
    cargo = _cargo_home()
    if (cargo / "registry").is_dir():
        with suppress(OSError):
            (cargo / "git").mkdir()
    modules = Path(os.environ.get("GOMODCACHE") or _go_path() / "pkg")
    return [cargo / "registry", cargo / "git", _go_path() / "pkg", modules]


def _private_cargo_home(folder: Path) -> Path:
    config = _cargo_home() / "config.toml"
    if config.exists() and not os.path.lexists(folder):
        with suppress(OSError):
            folder.mkdir()
            (folder / config.name).symlink_to(config)
    return folder


def _cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def _go_path() -> Path:
    return Path(os.environ.get("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go")
