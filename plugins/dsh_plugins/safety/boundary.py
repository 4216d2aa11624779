"""The session's boundary: its workspace, and what is kept from it."""

import os
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from dsh_acp.kernel import Context, Failure, Registry
from dsh_acp.lib import git, home, toolchains
from dsh_acp.lib.programs import note_writable
from dsh_acp.seams.boundary import PROTECTED, Boundary
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Event
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.worktrees import Worktree

needs = (Home, Opening, Session)
wants = (Commands, Worktree)  # a move to a worktree restarts all that needs the boundary
provides = (Boundary,)

# The whole home is closed to commands. These differ in that no grant can cover them.
SECRET_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".kube", ".config/gcloud", ".docker/config.json", ".vault-token"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".pgpass"),
    *(".pypirc", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history"),
    *(".config/BraveSoftware", ".config/microsoft-edge", "Library/Safari", "Library/Cookies"),
    *(
        f"Library/Application Support/{browser}"
        for browser in ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge")
    ),
)


class FolderAdded(Event, frozen=True):
    type = "workspace/folder"
    lasting = True
    path: str


class SessionBoundary(Boundary):
    def __init__(self, ctx: Context) -> None:
        self._home, self._session, self._opening = ctx[Home], ctx[Session], ctx[Opening]
        self._readable: Registry[Path] = Registry()
        self._writable: Registry[Path] = Registry()
        self.allow_reading(ctx, ctx[Session].folder)  # saved output
        if worktree := ctx.get(Worktree):
            self.allow_reading(ctx, Path(worktree.original, ".git"))  # whose objects it borrows
        # It only grows, or a command could free the hooks by hiding the repository for a moment.
        self._named_by_git: set[Path] = set()
        self._real = cache(Path.resolve)
        self._protected_in_home = lru_cache(maxsize=1)(_start_up_files_in)
        for folder in (self._session.local_cwd, *self._opening.directories):
            note_writable(folder)
        self._session.watch(ctx, FolderAdded, lambda added: note_writable(Path(added.path)))

    @property
    def workspace(self) -> Sequence[Path]:
        added = (Path(event.path) for event in self._session.all(FolderAdded))
        return (self._session.cwd, *self._opening.directories, *added)

    @property
    def writable(self) -> Sequence[Path]:
        return (*self.workspace, *self._writable.values())

    @property
    def readable(self) -> Sequence[Path]:
        # A folder of the workspace could be a stranger's link to anywhere.
        return [
            folder
            for folder in self._readable.values()
            if not home.is_inside(folder, self._session.cwd)
            or home.is_inside(folder, self._home.data)
        ]

    @property
    def protected(self) -> Sequence[Path]:
        inside = (path for root in self.workspace for path in _protected_in(root))
        for repository in filter(None, map(git.repository_at, map(self._real, self.workspace))):
            self._named_by_git.update(repository.protected())
        of_home = self._protected_in_home(tuple(self.writable))
        return (*inside, *self._named_by_git, *of_home, self._home.config, self._home.data)

    @cached_property
    def secret(self) -> Sequence[Path]:
        in_home = [Path.home() / name for name in SECRET_IN_HOME]
        of_windows = (
            f / name for f in home.windows_homes() for name in (*SECRET_IN_HOME, "AppData")
        )
        return (*in_home, *filter(os.path.exists, of_windows), self._home.config, self._home.data)

    def allow_reading(self, ctx: Context, folder: Path) -> None:
        self._readable.add(ctx, str(folder), folder)

    def allow_writing(self, ctx: Context, folder: Path) -> None:
        note_writable(folder)
        self._writable.add(ctx, str(folder), folder)


def _start_up_files_in(folders: Sequence[Path]) -> list[Path]:
    """An editor may give the home as a workspace, or a folder of dotfiles that it links to."""
    real_folders = [Path(os.path.realpath(folder)) for folder in folders]
    found = []
    for path in map(home.users, (*toolchains.START_UP, *toolchains.CONFIG_FILES)):
        real = Path(os.path.realpath(path))
        # A folder among the home's settings is closed as a whole, and may be large.
        reaches = home.opens if os.path.isdir(real) else lambda top, path: home.is_inside(path, top)
        if any(
            reaches(top, real) or (path != real and home.holds_a_home(top)) for top in real_folders
        ):
            found.append(path)
    return found


@lru_cache(maxsize=64)
def _protected_in(root: Path) -> list[Path]:
    return [root / name for name in PROTECTED]


def apply(ctx: Context) -> None:
    boundary, session = SessionBoundary(ctx), ctx[Session]
    ctx.provide(Boundary, boundary)

    @ctx.on(ChildOpened)
    def share_added_folders(child: ChildOpened) -> None:
        for added in session.all(FolderAdded):
            child.ctx[Session].append(added)

    async def add_folder(name: str) -> str:
        if name:
            files = ctx.scope[Files]  # not in `needs`, since a target's files need the boundary
            folder = await files.resolve(session.path(name.strip("\"'")))
            entry = await files.stat(folder)
            if entry is None or entry.kind != "folder":
                raise Failure(f"{code(str(folder))} is not a folder. Type /add-dir and its path.")
            if folder not in boundary.workspace:
                session.append(FolderAdded(str(folder)))
        listed = ", ".join(code(str(folder)) for folder in boundary.workspace)
        return f"This session works in {listed}."

    # A model writes a subagent's prompts, and must not widen its own workspace.
    commands = ctx.get(Commands)
    if commands and not session.is_subagent:
        about = "Let this session read and change another folder too"
        commands.register(ctx, SlashCommand("add-dir", about, add_folder, "path"))
