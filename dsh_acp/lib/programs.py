"""Finds the programs that run outside the sandbox with no question, such as git, ssh and hooks.

A command can leave a file named `git` in an activated `.venv`, so the search skips each folder that
commands can write. That list is the whole process's, since one session's command must not reach
another session's hook, and it only grows, since the file outlasts the session.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# An editor started from a desktop may pass on a short PATH, or none.
_USUAL_PATH = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")
SYSTEM_PATH = ("/usr/bin", "/bin")

_writable: set[str] = set()


def note_writable(folder: Path) -> None:
    _writable.update(_prefixes(folder))


def is_writable(path: str | Path) -> bool:
    """Whether a command could have written at this path."""
    tops = tuple(_writable) or _likely_workspace()
    return any(prefix.startswith(tops) for prefix in _prefixes(path))


def search_path() -> list[str]:
    """The PATH of the model's commands, which has the project's own folders too."""
    given = os.environ.get("PATH", "").split(os.pathsep)
    return list(dict.fromkeys(filter(None, [*given, *_USUAL_PATH])))


def trusted_path() -> str:
    """The PATH of a program that runs outside the sandbox with no question."""
    return os.pathsep.join(_trusted(search_path()))


def pinned_path() -> str:
    """The trusted PATH with its links resolved, so that it stays safe with no new check."""
    return _pinned(os.environ.get("PATH"), len(_writable))


@lru_cache(maxsize=1)
def _pinned(_path: str | None, _writable_folders: int) -> str:
    return os.pathsep.join(dict.fromkeys(map(os.path.realpath, _trusted(search_path()))))


def find_program(name: str, first: Iterable[str] = ()) -> str | None:
    """The program's full path, from the folders `first` or else from the trusted PATH."""
    found = (shutil.which(name, path=folder) for folder in _trusted([*first, *search_path()]))
    return next(filter(None, found), None)


def _trusted(folders: Iterable[str]) -> Iterator[str]:
    # The system's folders stay even in a workspace at `/`: what is there is the system's program.
    for folder in filter(os.path.isabs, folders):
        if folder in SYSTEM_PATH or not is_writable(folder):
            yield folder


def _likely_workspace() -> tuple[str, ...]:
    """A sign-in can come before any session. Editors start the agent in the project's folder."""
    with suppress(OSError):  # the folder has been deleted
        if not Path.home().resolve().is_relative_to(Path.cwd()):
            return _prefixes(Path.cwd())
    return ()


def _prefixes(path: str | Path) -> tuple[str, str]:
    return os.path.join(os.path.abspath(path), ""), os.path.join(os.path.realpath(path), "")
