"""The session's boundary: its workspace, and what is kept from it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from dsh_acp.kernel import Context, Registry
from dsh_acp.seams.boundary import PROTECTED, Boundary
from dsh_acp.seams.config import Home
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening

needs = (Home, Opening, Session)
provides = (Boundary,)

SECRET_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".kube", ".config/gcloud", ".docker/config.json", ".vault-token"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".pgpass"),
    *(".pypirc", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history"),
)


class SessionBoundary(Boundary):
    def __init__(self, ctx: Context) -> None:
        self._home, self._session, self._opening = ctx[Home], ctx[Session], ctx[Opening]
        self._readable: Registry[Path] = Registry()
        self._writable: Registry[Path] = Registry()
        self.allow_reading(ctx, ctx[Session].folder)  # saved output

    @property
    def workspace(self) -> Sequence[Path]:
        return (self._session.cwd, *self._opening.directories)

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
        inside = (root / name for root in self.workspace for name in PROTECTED)
        return (*inside, self._home.config, self._home.data)

    @cached_property
    def secret(self) -> Sequence[Path]:
        home = Path.home()
        return (*(home / name for name in SECRET_IN_HOME), self._home.config, self._home.data)

    def allow_reading(self, ctx: Context, folder: Path) -> None:
        self._readable.add(ctx, str(folder), folder)

    def allow_writing(self, ctx: Context, folder: Path) -> None:
        self._writable.add(ctx, str(folder), folder)


def apply(ctx: Context) -> None:
    ctx.provide(Boundary, SessionBoundary(ctx))
