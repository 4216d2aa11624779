"""Path globs, as permission rules, a hook's `if` and the `paths` of instructions write them.

A relative glob starts at a root, and one with no slash matches at any depth below it. A glob also
covers what is inside a folder that it matches. Letter case is ignored, as some disks ignore it.
"""

from collections.abc import Callable, Collection, Iterable
from os.path import expanduser, normpath
from pathlib import Path


def matcher(globs: Iterable[str], roots: Collection[Path]) -> Callable[[str], bool]:
    """A test for absolute, normalized paths."""
    from wcmatch import glob  # slow to import

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE
    whole = absolute(globs, roots)
    return glob.compile([*whole, *(f"{each}/**" for each in whole)], flags=flags).match


def absolute(globs: Iterable[str], roots: Collection[Path]) -> list[str]:
    from wcmatch.glob import escape

    return [
        normpath(Path(escape(str(root)), expanduser(each)))
        if "/" in each.rstrip("/")
        else f"{escape(str(root))}/**/{each.rstrip('/')}"
        for each in globs
        for root in roots
    ]


def from_folder(folder: Path, glob: str) -> str | None:
    """A relative glob with a slash, made to start at `folder`. None for any other."""
    if "/" not in glob.rstrip("/") or glob.startswith(("/", "~")):
        return None
    return absolute([glob], [folder])[0]
