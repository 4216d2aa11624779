"""Runs git so that no repository can make it start a program, and asks it about a repository.

`launch` is for `Processes`, and so also works on a target. The other calls block, on this machine.
"""

import os
import re
import shlex
import stat
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

from msgspec import Struct, structs

from dsh_acp.kernel import Failure
from dsh_acp.lib.programs import trusted_path
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Launch, Processes

SECONDS = 60
CONFIG_SECONDS = 5

# With another value, each of these makes git run a program that the repository's config names.
_INERT = {"core.fsmonitor": "false", "core.hookspath": os.devnull, "log.showsignature": "false"}
_GIT = ("git", *(word for key, value in _INERT.items() for word in ("-c", f"{key}={value}")))
# A status would rewrite the index, and a partial clone would fetch what it lacks.
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_INCLUDE = r"include(if\..*)?\.path"

SHELL_PRELUDE = (
    f"export {shlex.join(f'{name}={value}' for name, value in _ENVIRONMENT.items())}\n"
    f'git() {{ command {shlex.join(_GIT)} "$@"; }}\n'
)
"""The start of a shell script, which makes its `git` as safe as `run`."""


def launch(cwd: Path, *words: str, settings: Mapping[str, str]) -> Launch:
    """The `settings` go in variables, since `-c` cannot pass a key that has a `=` in it."""
    env = _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    # A git older than 2.31 ignores those variables, and so must not run at all.
    needs_2_31 = "--config-env=dsh.settings=GIT_CONFIG_COUNT"
    return Launch((*_GIT, needs_2_31, *words), cwd, "unsandboxed", env, is_own=True)


async def ignored_among(processes: Processes, cwd: Path, paths: Collection[str]) -> set[str]:
    """The relative paths among these that git's patterns ignore, whether tracked or not."""
    if not paths:
        return set()
    asking = launch(cwd, "check-ignore", "--no-index", "-z", "--stdin", settings={})
    # With `./`, a name that begins with a colon is not taken for a pathspec's magic.
    listed = b"".join(os.fsencode(f"./{path}\0") for path in paths)
    done = await processes.run(structs.replace(asking, stdin=True), listed)
    if done.status > 1:
        raise Failure(f"Git cannot tell what it ignores: {os.fsdecode(done.stderr).strip()}")
    return {name.removeprefix("./") for name in os.fsdecode(done.stdout).split("\0")[:-1]}


def command(path: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """The first words and the whole environment of a safe git, given a trusted PATH."""
    # Started from a git hook, we inherit GIT_DIR and its like, which name another repository.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    return _GIT, {**inherited, **_ENVIRONMENT, "PATH": path}


def run(
    cwd: Path,
    *words: str,
    input: bytes = b"",
    env: Mapping[str, str] | None = None,
    seconds: float = SECONDS,
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `cwd`. If git is not installed, the status is 127, as in a shell."""
    program, usual = command(trusted_path())
    argv, env = (*program, "-C", str(cwd), *words), {**usual, **(env or {})}
    try:
        return subprocess.run(argv, input=input, env=env, capture_output=True, timeout=seconds)
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, b"", b"git is not installed")
    except subprocess.TimeoutExpired:
        raise Failure(f"git gave no answer in {seconds} s, in {cwd}") from None


class Setting(Struct, frozen=True):
    key: str
    """Its section and name are in lower case."""
    value: str
    file: Path | None
    """The file that sets it. None for the environment."""


class Config(Struct, frozen=True):
    """The settings of every scope and include, in git's order: a key's last value wins."""

    settings: Sequence[Setting]

    def matching(self, pattern: str) -> list[Setting]:
        return [setting for setting in self.settings if re.fullmatch(pattern, setting.key)]

    def includes(self) -> list[Path]:
        """The files that includes name, whether or not they exist and their conditions hold."""
        return [
            (setting.file or Path("/")).parent / os.path.expanduser(setting.value)
            for setting in self.matching(_INCLUDE)
        ]

    def files(self) -> list[Path]:
        setters = (setting.file for setting in self.settings if setting.file)
        return list(dict.fromkeys([*setters, *self.includes()]))


class Repository(Struct, dict=True):
    top: Path
    """The top of the work tree."""
    git_dir: Path
    common_dir: Path
    """What its linked worktrees share. In the main one, this is `git_dir`."""
    config: Config

    def hook_folders(self) -> list[Path]:
        """Each folder that `core.hooksPath` names, in any scope."""
        names = (setting.value for setting in self.config.matching(r"core\.hookspath"))
        return [self.top / os.path.expanduser(name) for name in names]

    @cached_property
    def _named(self) -> list[Path]:
        return [*self.hook_folders(), *self.config.includes()]

    def protected(self) -> list[Path]:
        """The paths by which its config would run a command's code: hooks and included files."""
        paths = map(_without_dots, self._named)
        return [path for path in paths if not self.top.is_relative_to(path)]


def checkout_of(folder: Path) -> Path | None:
    """The nearest folder that has a `.git`. This starts no program."""
    for top in chain([folder], folder.parents):
        # Git passes over an empty `.git` folder.
        if any(os.path.isfile(f"{top}/.git{inside}") for inside in ("/HEAD", "", "/config")):
            return top
    return None


async def checkout_among(files: Files, folder: Path) -> Path | None:
    """The top of the checkout around a folder that may be on another machine. See `checkout_of`."""
    with suppress(OSError):
        for top in (folder, *folder.parents):
            if await files.stat(top / ".git"):
                return top
    return None


def repository_at(folder: Path) -> Repository | None:
    """`folder` is a real path, with no link in it."""
    checkout = checkout_of(folder)
    return _cached(checkout) if checkout else None


def submodule_configs(git_dir: Path) -> list[Path]:
    configs = []
    for folder, inner, files in os.walk(git_dir / "modules"):
        if "HEAD" in files:
            inner[:] = [name for name in inner if name == "modules"]
            configs.append(Path(folder, "config"))
    return configs


def user_config() -> Config:
    """The system's and the user's settings, without any repository's."""
    return _cached(Path(os.devnull)).config


def settings_in(config: bytes) -> set[tuple[str, str]] | None:
    """The keys and values in the text of one file, or None if git cannot read it."""
    done = run(Path("/"), "config", "--file", "-", "--list", "--null", input=config)
    entries = (entry.partition("\n") for entry in os.fsdecode(done.stdout).split("\0")[:-1])
    return None if done.returncode else {(key, value) for key, _, value in entries}


_Stamps = dict[str, tuple[int, ...]]
_answers: dict[Path, tuple[Repository, set[str], _Stamps]] = {}


def _cached(checkout: Path) -> Repository:
    """A checkout's repository. Git is asked again only when a file that it read has changed."""
    known = _answers.get(checkout)
    # The stamps are taken first, so that a change while git runs shows at the next call.
    stamps = _stamps(
        known[1] if known else map(str, _sources(checkout / ".git", checkout / ".git"))
    )
    if known and known[2] == stamps:
        return known[0]
    repository = _ask(checkout)
    if not repository.git_dir.is_file():  # a broken worktree's files are not known
        sources = [checkout / ".git", *_sources(repository.git_dir, repository.common_dir)]
        sources += repository.config.files()
        _answers[checkout] = repository, set(map(str, sources)), stamps
    return repository


def _ask(checkout: Path) -> Repository:
    # With `--git-dir`, git also answers for a repository of another user, as in a container.
    dot_git = checkout / ".git"
    cwd, options = checkout, [f"--git-dir={dot_git}"]
    top, git_dir, common_dir = checkout, dot_git, dot_git
    if not dot_git.exists():
        # For a condition on `gitdir`, git gives up unless the folder around this one exists.
        cwd, options = Path("/"), ["--git-dir=/dev/no-repository"]
    else:
        questions = ("--show-toplevel", "--git-dir", "--git-common-dir")
        done = run(cwd, *options, "rev-parse", *questions, seconds=CONFIG_SECONDS)
        lines = os.fsdecode(done.stdout).split("\n")[:-1]
        if len(lines) == len(questions):
            top, git_dir, common_dir = ((cwd / line).resolve() for line in lines)
        else:  # a command that damages a repository must not thereby hide its config
            options += ["-c", f"include.path={dot_git}/config"]
    done = run(cwd, *options, "config", "--list", "--null", "--show-origin", seconds=CONFIG_SECONDS)
    fields, settings = os.fsdecode(done.stdout).split("\0"), []
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        (kind, _, name), (key, _, value) = origin.partition(":"), entry.partition("\n")
        if _INERT.get(key) != value:
            settings.append(Setting(key, value, cwd / name if kind == "file" else None))
    return Repository(top, git_dir, common_dir, Config(settings))


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")


def _sources(git_dir: Path, common_dir: Path) -> list[Path]:
    """The files that git looks for, whether or not they exist. An include can depend on HEAD."""
    named = filter(None, map(os.environ.get, ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL")))
    usual = (Path("/etc/gitconfig"), Path.home() / ".gitconfig", user_folder() / "config")
    own = (git_dir / name for name in ("HEAD", "commondir", "config.worktree"))
    return [*map(Path, named), *usual, *own, common_dir / "config"]


def _stamps(paths: Iterable[str]) -> _Stamps:
    stamps: _Stamps = {}
    for path in paths:
        if os.access(path, os.F_OK):  # most are missing, and an exception costs more than this
            with suppress(OSError):
                if stat.S_ISREG((info := os.stat(path)).st_mode):
                    stamps[path] = info.st_ino, info.st_size, info.st_ctime_ns
    return stamps


def _without_dots(path: Path) -> Path:
    return Path(os.path.realpath(path.parent), path.name) if path.name != ".." else path.resolve()
