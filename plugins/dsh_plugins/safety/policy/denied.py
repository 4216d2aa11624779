"""The files that a rule forbids reading, for the sandbox to hide."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Failure
from dsh_acp.lib import globs
from dsh_plugins.safety.policy.places import Places, originals

MAX_HIDDEN = 1000

_NOT_SEARCHED = (".git", "node_modules", "site-packages")


async def matcher(patterns: Sequence[str], places: Places) -> Callable[[str], bool]:
    """A test for absolute, normalized paths. In a copy, it also tries the original's path."""
    matches, copied = globs.matcher(patterns, await places.roots()), await places.copied()

    def is_denied(name: str) -> bool:
        end = "/" if name.endswith("/") else ""
        return matches(name) or any(matches(f"{o}{end}") for o in originals(Path(name), copied))

    return is_denied if copied else matches


async def denied_paths(patterns: Sequence[str], places: Places) -> tuple[Path, ...]:
    if not patterns:
        return ()
    is_denied = await matcher(patterns, places)
    starts = {fixed_start(each) for each in globs.absolute(patterns, await places.roots())}
    for copy, original in await places.copied():
        for name, depth in list(starts):
            if Path(name).is_relative_to(original):
                starts.add((str(copy / Path(name).relative_to(original)), depth))
            elif original.is_relative_to(name):
                starts.add((str(copy), depth))

    def find() -> set[str]:
        return {name for top, depth in starts for name in _denied_in(top, depth, is_denied)}

    found = await run_sync(find, abandon_on_cancel=True)
    if len(found) > MAX_HIDDEN:
        raise Failure(
            f"The rules in `deny.reads` match over {MAX_HIDDEN} files, which is more than the "
            "sandbox can hide. The user should name their folders instead."
        )
    return tuple(map(Path, sorted(found)))


def fixed_start(pattern: str) -> tuple[str, int]:
    """The path before the first wildcard, and how far below it a match can be."""
    parts = pattern.removesuffix("/**").split("/")
    wild = [n for n, part in enumerate(parts) if re.search(r"[*?\[{]", re.sub(r"\\.", "", part))]
    fixed = wild[0] if wild else len(parts)
    depth = 100 if "**" in parts else len(parts) - fixed
    return re.sub(r"\\(.)", r"\1", "/".join(parts[:fixed])) or "/", depth


def _denied_in(path: str, depth: int, is_denied: Callable[[str], bool]) -> Iterator[str]:
    if is_denied(path) or (os.path.isdir(path) and is_denied(f"{path}/")):
        yield path
    elif depth:
        try:
            entries = list(os.scandir(path))
        except OSError:
            return
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                yield from _denied_in(entry.path, depth - 1, is_denied)
            elif is_denied(entry.path):
                yield entry.path
