"""Which folders are caches: a tool can make them again, so they are neither scanned nor kept."""

from collections.abc import Callable, Collection

MARKERS = frozenset({"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt"})
"""Tools put these in the folders that they own."""

NAMES = frozenset(
    {"node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
    | {".hypothesis", ".tox", ".nox", ".gradle", ".turbo", ".parcel-cache", ".zig-cache"}
)

MANIFESTS = {
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "build": ("build.gradle", "build.gradle.kts", "pubspec.yaml"),
    "vendor": ("composer.json", "Gemfile"),
    "_build": ("mix.exs", "dune-project"),
    "deps": ("mix.exs",),
    "Pods": ("Podfile",),
    ".build": ("Package.swift",),
    ".dart_tool": ("pubspec.yaml",),
    ".stack-work": ("stack.yaml",),
    **dict.fromkeys((".next", ".nuxt", ".svelte-kit", ".angular"), ("package.json",)),
}
"""These names have other uses too. They count only if ignored, and beside one of these files."""


def is_cache(
    name: str, inside: Collection[str], ignored: bool, is_beside: Callable[[str], bool]
) -> bool:
    """Whether a folder holds packages or build output. Git must track nothing in the folder."""
    if name in NAMES or "pyvenv.cfg" in inside:
        return True
    if not ignored:
        return False
    return not MARKERS.isdisjoint(inside) or any(map(is_beside, MANIFESTS.get(name, ())))
