"""Build tools write outside the workspace. They get caches of their own, which no build of the
user's will trust."""

import os
from pathlib import Path

_VARIABLES = (
    *("GOCACHE", "GOLANGCI_LINT_CACHE", "npm_config_cache", "YARN_CACHE_FOLDER"),
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR", "ZIG_GLOBAL_CACHE_DIR"),
)


def variables(cache: Path) -> dict[str, str]:
    private = {name: str(cache / name.lower()) for name in _VARIABLES}
    if "GOMODCACHE" not in os.environ and not (_go_path() / "pkg").is_dir():
        private["GOPATH"] = str(cache / "go")
    return private


def download_folders() -> list[Path]:
    """Private copies of these would lack what the user has fetched, so builds would need the
    network. They stay shared, and only a command approved for the network writes to them."""
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    folders = [cargo / "registry", cargo / "git"]
    if os.access(cargo, os.W_OK):
        for folder in folders:
            folder.mkdir(exist_ok=True)
    return [*folders, _go_path() / "pkg", Path(os.environ.get("GOMODCACHE") or _go_path() / "pkg")]


def _go_path() -> Path:
    return Path(os.environ.get("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go")
