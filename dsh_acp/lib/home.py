"""The user's home folder, which is closed to commands except for the toolchains in it.

Its *settings* are the entries whose names begin with a dot, and `Library`. Programs keep their
tokens and start-up files there, so they stay closed even when the home itself is a workspace.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from dsh_acp.lib import git, toolchains
from dsh_acp.lib.installations import could_be_planted_in, installations_on_the_path
from dsh_acp.lib.programs import search_path

WINDOWS_USERS = Path("/mnt/c/Users")
"""Where WSL shows the homes of Windows."""

_SHARED_BY_TOOLS = (
    *(".cache", ".config", ".local", ".local/share", ".local/state"),
    *("Library", "Library/Caches", "Library/Application Support", "Library/Preferences"),
)


def real_home() -> Path:
    return _real(os.path.expanduser("~"))


def closed_folders() -> list[Path]:
    """A container's home may be `/` or `/tmp`, without which nothing would run."""
    homes = [] if real_home() in (Path("/"), _real("/tmp")) else [real_home()]
    return [*homes, WINDOWS_USERS] if windows_homes() else homes


@cache
def windows_homes() -> list[Path]:
    return [Path(folder) for folder in glob.glob(f"{WINDOWS_USERS}/*/")]


def parts_in_home(path: Path) -> tuple[str, ...] | None:
    """The rest of the path after the home, in any letter case. None if it is not in the home."""
    return _parts_in(path, os.path.expanduser("~"), *windows_homes())


def is_inside(path: Path, folder: Path, *, any_case: bool = False) -> bool:
    """Whether the path is the folder or lies in it. `is_relative_to` is twenty times slower."""
    name, start = f"{path}/", f"{str(folder).rstrip('/')}/"
    return name.lower().startswith(start.lower()) if any_case else name.startswith(start)


def is_inside_any(path: Path, folders: Iterable[Path], *, any_case: bool = False) -> bool:
    return any(is_inside(path, folder, any_case=any_case) for folder in folders)


def holds_a_home(folder: Path) -> bool:
    return any(is_inside(home, folder, any_case=True) for home in (real_home(), *windows_homes()))


def is_setting(path: Path) -> bool:
    first = "".join((parts_in_home(path) or ())[:1]).lower()
    return first.startswith(".") or first in ("library", "appdata")


def opens(folder: Path, path: Path) -> bool:
    """Whether access to the folder gives access to the path. Both are real paths."""
    return is_inside(path, folder) and not (is_setting(path) and holds_a_home(folder))


def settings() -> list[Path]:
    """The settings files that the home has. A link is left out, since its target decides."""
    paths = (path for home in (real_home(), *windows_homes()) for path in entries(home))
    return [path for path in paths if is_setting(path) and not path.is_symlink()]


def entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def is_too_wide(folder: Path) -> bool:
    """Whether a folder holds the files of many programs, so that no grant should cover it."""
    name = "/".join(parts_in_home(folder) or ()).lower()
    return holds_a_home(folder) or name in map(str.lower, _SHARED_BY_TOOLS)


def runs_later(real: Path) -> bool:
    """Whether a path is, or lies in, a file that a shell, an editor or a toolchain runs later."""
    paths = places((*toolchains.START_UP, *toolchains.CONFIG_FILES))
    return any(is_inside(real, Path(os.path.realpath(path)), any_case=True) for path in paths)


def start_up_files() -> list[Path]:
    """The real paths of those that exist. Links may put them in a folder of dotfiles."""
    paths = (path for path in places(toolchains.START_UP_FILES) if os.access(path, os.F_OK))
    return [Path(os.path.realpath(path)) for path in paths]


def is_no_installation(folder: Path) -> bool:
    """Whether it holds too much to be shown for a program's sake, as a folder of dotfiles does.

    One that is itself on the PATH has to be shown, and its start-up files are hidden one by one.
    """
    if is_too_wide(folder):
        return True
    holds_dotfiles = any(is_inside(path, folder) for path in start_up_files())
    return holds_dotfiles and str(folder) not in map(os.path.realpath, search_path())


def tools_folder(name: str) -> str:
    """The start of a name in the home that belongs to one tool, such as `.cache/pip`."""
    parts = name.split("/")
    count = 1
    while count < len(parts) and "/".join(parts[:count]) in _SHARED_BY_TOOLS:
        count += 1
    return "/".join(parts[:count])


def users(name: str) -> Path:
    """Where the user has what the tables call `name`, which a variable may have moved."""
    home, rest = str(real_home()), name
    for variable, usual in toolchains.MOVED_BY.items():  # of nested ones, the inner comes last
        if f"{name}/".startswith(f"{usual}/"):
            value = os.environ.get(variable, "").split(os.pathsep)[0]
            if os.path.isabs(value):
                home, rest = value, name[len(usual) + 1 :]
    return Path(home, rest)


def places(names: tuple[str, ...]) -> list[Path]:
    """`users` for each name of a table. Every command needs them, so they are kept."""
    return _places_for(names, tuple(map(os.environ.get, ("HOME", *toolchains.MOVED_BY))))


def config_places(workspace: Path) -> list[str]:
    """Where the toolchains' configs may be that the workspace's commands can read.

    Callers share the list, and must not change it.
    """
    variables = ("HOME", *toolchains.MOVED_BY, *toolchains.CONFIGS_NAMED_BY)
    return _config_places(workspace, tuple(map(os.environ.get, variables)))


@lru_cache(maxsize=64)
def _config_places(workspace: Path, _environment: tuple[str | None, ...]) -> list[str]:
    between = [folder for folder in workspace.parents if is_inside(folder, real_home())]
    above = (f"{f}/{name}" for f in {real_home(), *between} for name in toolchains.FOUND_ABOVE)
    named = (os.environ.get(variable, "") for variable in toolchains.CONFIGS_NAMED_BY)
    names = [*map(str, places(toolchains.CONFIG_FILES)), *above, *filter(os.path.isabs, named)]
    return list(dict.fromkeys(names))


def config_files(workspace: Path) -> list[Path]:
    return [Path(name) for name in config_places(workspace) if os.access(name, os.F_OK)]


def toolchain_paths(workspace: Path) -> list[Path]:
    """The user's toolchains, configs and downloads, which commands can read with no question."""
    folders = places((*toolchains.INSTALLED, *toolchains.SHARED, *toolchains.DOWNLOAD_TOPS))
    found = [path for path in (*folders, *_named_by_variables()) if os.access(path, os.F_OK)]
    found += [*config_files(workspace), *_named_by_git()]
    found = [path for path in found if not _may_be_a_planted_link(path)]
    return list(dict.fromkeys([*found, *installations_on_the_path(is_no_installation)]))


def is_closed(real: Path, workspace: Path) -> bool:
    """Whether only a workspace folder or a grant could let a command read the path."""
    if is_inside_any(real, start_up_files()):
        return not opens(project_around(workspace), real)
    if not is_inside_any(real, closed_folders(), any_case=True):
        return False
    shown = [*toolchain_paths(workspace), project_around(workspace)]
    return not any(opens(Path(os.path.realpath(path)), real) for path in shown)


def project_around(workspace: Path) -> Path:
    """The top of the workspace's repository, unless that is as wide as a home.

    Else the workspace.
    """
    top = git.checkout_of(workspace)
    return top if top and not is_too_wide(top) else workspace


def _may_be_a_planted_link(path: Path) -> bool:
    return os.path.realpath(path) != str(path) and could_be_planted_in(path.parent)


@lru_cache(maxsize=1024)
def _parts_in(path: Path, own: str, *others: Path) -> tuple[str, ...] | None:
    for home in (_real(own), Path(own), *others):
        if len(home.parts) > 1 and is_inside(path, home, any_case=True):
            return path.parts[len(home.parts) :]
    return None


@cache
def _real(name: str) -> Path:
    return Path(os.path.realpath(name))


@cache
def _places_for(names: tuple[str, ...], _environment: tuple[str | None, ...]) -> list[Path]:
    return [users(name) for name in names]


def _named_by_variables() -> Iterator[Path]:
    for variable in filter(re.compile(toolchains.NAMED_BY).fullmatch, os.environ):
        paths = map(Path, os.environ[variable].split(os.pathsep))
        yield from (path for path in paths if path.is_absolute() and not is_too_wide(path))


def _named_by_git() -> Iterable[Path]:
    """The files that the user's git config names. A repository's config could name any secret."""
    config = git.user_config()
    named = config.matching(
        r"core\.(excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir"
        r"|http\.(.*\.)?sslcainfo|gpg\.ssh\.allowedsignersfile"
    )
    paths = [*config.files(), *(Path(os.path.expanduser(setting.value)) for setting in named)]
    return (path for path in paths if path.is_absolute() and not is_too_wide(path))
