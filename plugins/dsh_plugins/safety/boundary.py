"""The session's boundary: its workspace, and what is kept from it."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from dsh_acp.kernel import Context, Failure, Registry
from dsh_acp.lib import git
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
            if not folder.is_relative_to(self._session.cwd)
            or folder.is_relative_to(self._home.data)
        ]

    @property
    def protected(self) -> Sequence[Path]:
        inside = (path for root in self.workspace for path in _protected_in(root))
        for repository in filter(None, map(git.repository_at, map(self._real, self.workspace))):
            self._named_by_git.update(repository.protected())
        return (*inside, *self._named_by_git, self._home.config, self._home.data)

    @cached_property
    def secret(self) -> Sequence[Path]:
        home = Path.home()
        return (*(home / name for name in SECRET_IN_HOME), self._home.config, self._home.data)

    def allow_reading(self, ctx: Context, folder: Path) -> None:
        self._readable.add(ctx, str(folder), folder)

    def allow_writing(self, ctx: Context, folder: Path) -> None:
        note_writable(folder)
        self._writable.add(ctx, str(folder), folder)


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
