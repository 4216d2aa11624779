"""From the boundary, the mode and a command's terms to the plan that a provider enforces."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib import home, pnpm, toolchains
from dsh_acp.lib.installations import could_be_planted_in, installation_of
from dsh_acp.lib.real_paths import RealPaths
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.config import Home
from dsh_acp.seams.processes import Launch
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.session import Session
from dsh_plugins.safety.sandbox.environment import SIGNER
from dsh_plugins.safety.sandbox.essentials import essentials
from dsh_plugins.safety.sandbox.plan import (
    Plan,
    git_folder,
    protected_in_git,
    worktree_markers,
)
from dsh_plugins.safety.sandbox.private_home import PrivateHome, git_conditions, place_for
from dsh_plugins.safety.sandbox.temp import TMP, TempFolder

_CS_DARWIN_USER_TEMP_DIR = 65537


class Planner:
    def __init__(self, ctx: Context, temp: TempFolder) -> None:
        self._ctx, self._boundary, self._temp = ctx, ctx[Boundary], temp
        self._first_seen: dict[Path, Path] = {}
        self._machine_temps = machine_temp_folders()
        for folder in self._machine_temps[:1]:  # for the file tools
            self._boundary.allow_writing(ctx, folder)
        place = place_for(ctx[Session].header.cwd, ctx[Home].data)
        self._home = PrivateHome(place)
        self._boundary.allow_reading(ctx, self._home.folder)
        # The user's terminal may run what is in the first, so a read-only mode must not change it.
        self._read_only_home = PrivateHome(place / "read-only", fallback=self._home)

    def private_home(self, terms: Terms, *, may_write: bool) -> PrivateHome:
        return self._home if may_write or terms.only_reads else self._read_only_home

    async def find_toolchains(self) -> None:
        """Do the slow part of the first plan now, while its command waits for a snapshot."""
        home.toolchain_paths(Path(os.path.realpath(self._ctx[Session].cwd)))

    def plan(self, terms: Terms, *, may_write: bool, network: bool, program: str = "") -> Plan:
        boundary, temp = self._boundary, self._temp.folder()
        is_closed = terms.visible is not None
        plan = Plan({}, temp, network, is_closed=is_closed, only_reads=terms.only_reads)
        git, private = self._git_folders(plan.real), self.private_home(terms, may_write=may_write)
        own = [*self._writable(plan.real), *git]
        plan.own.extend(plan.real.existing([*own, *terms.approved, *terms.shown]))
        opened = plan.real.existing([*plan.own, *boundary.readable, *(terms.visible or ())])
        plan.hide(f for f in home.closed_folders() if not home.is_inside_any(f, opened))
        plan.allow("read", boundary.readable)
        plan.allow("write" if may_write else "read", own)
        plan.allow("write", [temp, *self._machine_temps])
        plan.allow("read" if terms.only_reads else "write", [private.make()])
        if git_conditions():
            plan.allow("read", [private.configs])
        plan.show([*own, *terms.approved, *terms.shown, *(terms.visible or ())])
        if any(map(home.holds_a_home, opened)):
            plan.hide(path for path in home.settings() if path not in opened)
            plan.show(terms.shown)  # what is asked for by name opens all the same
        if may_write:
            self._open_for_writing(plan, terms, git)
        workspace = plan.real.of(self._ctx[Session].cwd)
        plan.toolchains.extend(home.toolchain_paths(workspace))
        needed = [p for p in self._needed(plan, git, program) if not home.is_too_wide(p)]
        needed += plan.toolchains
        plan.show(path for path in needed if not home.is_inside_any(path, terms.hidden))
        open_folders = [*opened, home.project_around(workspace)]
        start_up = home.start_up_files()
        plan.hide(path for path in start_up if not any(home.opens(f, path) for f in open_folders))
        named = {*terms.approved, *terms.shown}
        plan.hide(path for path in boundary.secret if path not in named)
        plan.hide(terms.hidden)
        return plan

    def with_pnpm_store(self, plan: Plan, launch: Launch) -> Plan:
        """The plan with pnpm's store. With mounts it is a private one, and otherwise read-only."""
        top = home.project_around(plan.real.of(self._ctx[Session].cwd))
        store = pnpm.store(top) if pnpm.is_used(top, launch.argv[-1]) else None
        if store is None:
            return plan
        real = Path(os.path.realpath(store))
        if plan.has_mounts and plan.access(real) != "write" and not plan.only_reads:
            private = self._home.place / "pnpm-store"
            private.mkdir(exist_ok=True)
            if plan.access(real) != "none":
                real.mkdir(parents=True, exist_ok=True)  # a mount needs a place
            if plan.access(self._home.folder) == "write":
                plan.stand_ins[real] = private
        plan.show([store])
        return structs.replace(plan, pnpm_store=store)

    def _open_for_writing(self, plan: Plan, terms: Terms, git: list[Path]) -> None:
        plan.allow("write", _download_folders() if terms.downloads else ())
        plan.allow("write", _unwritable(terms.approved, plan))
        opened = _with_git_config([*terms.approved, *terms.reviewed], git)
        # A file can be made or replaced only in an open folder. The review minds the rest.
        closed = self._protected(git, plan.real) - opened
        plan.protect(p for p in closed if not any(p in path.parents for path in terms.approved))
        if TMP in SIGNER.parents:  # where the private `/tmp` would hide it
            plan.allow("read", [SIGNER])

    def _needed(self, plan: Plan, git: list[Path], program: str) -> Iterator[Path]:
        """What programs need besides the toolchains, wherever it is."""
        yield from (marker for folder in git for marker in worktree_markers(folder))
        if plan.is_closed:
            yield from essentials()
        else:
            yield from (SIGNER, Path(sys.prefix), Path(sys.base_prefix))
            folders = {*self._boundary.workspace, self._ctx[Session].local_cwd}
            for folder in plan.real.existing(folders):
                yield home.project_around(folder)
        # A language server's config may give its path.
        if os.path.isabs(program) and not could_be_planted_in(Path(program).parent):
            yield from (Path(program), *installation_of(Path(program), home.is_no_installation))

    def unapproved(self, terms: Terms) -> set[Path]:
        """The protected paths that a command is not free to change."""
        agents, real = self._ctx[Home], RealPaths()
        git = self._git_folders(real)
        paths = self._protected(git, real)
        paths.add(real.in_its_real_folder(agents.config / "config.toml"))
        # Sessions are written in the agent's home all the time.
        paths -= set(map(real.in_its_real_folder, (agents.config, agents.data)))
        return paths - _with_git_config(terms.approved, git)

    def _protected(self, git_folders: list[Path], real: RealPaths) -> set[Path]:
        pointers = filter(os.path.isfile, (root / ".git" for root in self._boundary.workspace))
        in_git = (path for folder in git_folders for path in protected_in_git(folder))
        return set(map(real.in_its_real_folder, [*self._boundary.protected, *pointers, *in_git]))

    def _writable(self, real: RealPaths) -> Iterator[Path]:
        for folder in self._boundary.writable:
            # A command may since have put a link in its place.
            target = real.of(folder)
            if self._first_seen.setdefault(folder, target) == target:
                yield folder

    def _git_folders(self, real: RealPaths) -> list[Path]:
        return list(filter(None, map(git_folder, real.existing(self._boundary.workspace))))


def _download_folders() -> list[Path]:
    """The download folders that all projects share.

    Only a command that downloads may write there.
    """
    registry, repositories = map(home.users, toolchains.CARGO_DOWNLOADS)
    if registry.is_dir():
        with suppress(OSError):
            repositories.mkdir()
    return [registry, repositories, home.users(toolchains.GO_MODULES)]


def _unwritable(paths: Iterable[Path], plan: Plan) -> list[Path]:
    """A file with a rule of its own cannot be replaced, as `sed -i` and git do, so none gets one
    needlessly."""
    return [path for path in paths if plan.access(path) != "write"]


def _with_git_config(paths: Iterable[Path], git_folders: list[Path]) -> set[Path]:
    """The paths, and for a worktree's `.git/config` also the config of its repository."""
    opened = set(paths)
    if any(path.match(".git/config") for path in opened):
        opened.update(folder / "config" for folder in git_folders)
    return opened


def machine_temp_folders() -> list[Path]:
    """Seatbelt cannot move a folder, and macOS's `mktemp` does not go by $TMPDIR."""
    folders: list[str | None] = []
    if sys.platform == "darwin":
        folders = ["/private/tmp", os.confstr(_CS_DARWIN_USER_TEMP_DIR)]
    return [Path(folder) for folder in folders if folder]
