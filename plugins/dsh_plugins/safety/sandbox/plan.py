"""What one program may reach on this machine, in terms that every provider can enforce."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from dsh_acp.lib import git, home
from dsh_acp.lib.real_paths import RealPaths
from dsh_acp.seams.boundary import PROTECTED_IN_GIT

Access = Literal["none", "read", "write"]


class Plan(Struct, frozen=True):
    rules: dict[Path, Access]
    """Real paths that exist. The innermost rule holds."""
    temp: Path
    network: bool
    """Whether it has the machine's own."""
    is_closed: bool = False
    """Whether a path with no rule is hidden. Otherwise it can be read."""
    only_reads: bool = False
    links: dict[Path, Path] = field(default_factory=dict)
    """The hidden names by which programs know the paths that it shows."""
    own: list[Path] = field(default_factory=list)
    """The folders that it works in, and the others that the user has opened for it."""
    toolchains: list[Path] = field(default_factory=list)
    has_mounts: bool = False
    pnpm_store: Path | None = None
    stand_ins: dict[Path, Path] = field(default_factory=dict)
    """The private folder that it gets in the place of each of these. It takes mounts."""
    network_holder: int | None = None
    """The process whose private network it joins."""
    gateway_port: int | None = None
    ports: tuple[int, ...] = ()
    """Those of the user's localhost that it may reach, where it has no private network."""
    real: RealPaths = field(default_factory=RealPaths)
    """It remembers where folders led, so it serves only until the program starts."""

    def access(self, path: Path) -> Access:
        # By name, since `Path.parents` would cost each command milliseconds.
        name, rules = str(path), {str(rule): access for rule, access in self.rules.items()}
        while name:
            if name in rules:
                return rules[name]
            name = name.rpartition("/")[0]
        if "/" in rules:
            return rules["/"]
        return "none" if self.is_closed else "read"

    def hides(self, path: Path) -> bool:
        """Whether the sandbox hides a path.

        Its own `/dev` and `/tmp`, and mere parents, do not count.
        """
        is_its_own = str(path).startswith(("/dev/", "/proc/")) or str(path) in ("/", "/tmp")
        leads_on = any(path in folder.parents for folder in self.own)
        return self.access(path) == "none" and not is_its_own and not leads_on

    def owns(self, path: Path) -> bool:
        return path.is_relative_to(self.temp)

    def outermost_first(self) -> list[tuple[Path, Access]]:
        return sorted(self.rules.items(), key=lambda rule: len(rule[0].parts))

    def allow(self, access: Access, paths: Iterable[Path]) -> None:
        self.rules.update(dict.fromkeys(self.real.existing(paths), access))

    def protect(self, paths: Iterable[Path]) -> None:
        # Only where writing was allowed: a link with a protected name must not lay a secret open.
        self.rules.update(
            {p: "read" for p in self.real.existing(paths) if self.access(p) == "write"}
        )

    def hide(self, paths: Iterable[Path]) -> None:
        self.rules.update(
            {p: "none" for p in self.real.existing(paths) if self.access(p) != "none"}
        )

    def show(self, paths: Iterable[Path]) -> None:
        """Let the command read these paths, under the given names too."""
        there = (path for path in paths if os.access(path, os.F_OK))
        names = sorted(set(map(_absolute, there)), key=str)
        spelled = {name: self.real.of(name) for name in names}
        for real in sorted(spelled.values(), key=lambda path: len(path.parts)):
            if self.access(real) == "none":
                self.rules[real] = "read"
        for name, real in spelled.items():
            # Where the way to it is visible, as in `/home` that links to `/var/home`, go that way.
            if name != real and self.access(name) != "none":
                name = self.real.in_its_real_folder(name)
            is_hidden = name != real and self.access(name) == "none"
            if is_hidden and not any(map(name.is_relative_to, self.links)):
                self.links[name] = real


def _absolute(path: Path) -> Path:
    return path if path.is_absolute() and ".." not in path.parts else Path(os.path.abspath(path))


def git_folder(workspace: Path) -> Path | None:
    """Where a commit is written, which for a worktree or a subfolder is outside the workspace."""
    checkout = git.checkout_of(workspace)
    if not checkout or os.path.islink(dot_git := checkout / ".git"):
        return None
    if home.is_too_wide(checkout) and checkout != workspace:
        return None  # a repository of dotfiles, whose history holds them all
    if dot_git.is_dir():
        return dot_git
    if not (repository := git.repository_at(checkout)):
        return None
    own = repository.git_dir
    # Anyone can write a `.git` file that points anywhere, so the other end has to agree.
    if any(own.is_relative_to(top / ".git/modules") for top in checkout.parents):
        return own
    # A workspace could itself be named `worktrees`, and so claim the folder around it.
    if own.parent == repository.common_dir / "worktrees" and not own.is_relative_to(checkout):
        with suppress(OSError, ValueError, RuntimeError):
            if (own / os.fsdecode((own / "gitdir").read_bytes()).strip()).resolve() == dot_git:
                return repository.common_dir
    return None


def worktree_markers(git_folder: Path) -> Iterator[Path]:
    """The `.git` file of each linked worktree. Without it, git would prune that as deleted."""
    for own in home.entries(git_folder / "worktrees"):
        with suppress(OSError, ValueError):
            marker = own / os.fsdecode((own / "gitdir").read_bytes()).strip()
            # A command can write any name there, so the other end has to agree.
            if marker.name == ".git" and marker.is_file() and not marker.is_symlink():
                named = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
                if os.path.samefile(marker.parent / named, own):
                    yield marker


def protected_in_git(folder: Path) -> Iterator[Path]:
    yield from _protected_names_in(folder)
    for inner in (*_git_folders_in(f"{folder}/worktrees"), *_git_folders_in(f"{folder}/modules")):
        yield from protected_in_git(inner)


@lru_cache(maxsize=256)
def _protected_names_in(folder: Path) -> list[Path]:
    return [folder / name for name in PROTECTED_IN_GIT]


def _git_folders_in(folder: str) -> Iterator[Path]:
    for path, inner, files in os.walk(folder):
        if "HEAD" in files:
            inner.clear()
            yield Path(path)
