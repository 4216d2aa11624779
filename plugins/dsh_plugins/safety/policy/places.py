"""Which side of the boundary a path is on, once its links and `..` are followed."""

import copy
import re
from collections.abc import Iterable, Sequence
from os.path import normpath, relpath
from pathlib import Path

from dsh_acp.lib import home
from dsh_acp.lib.git import checkout_among
from dsh_acp.seams.boundary import PROTECTED, PROTECTED_IN_GIT, Boundary
from dsh_acp.seams.files import Files
from dsh_acp.seams.sandbox import Temp

_LIBRARY = re.compile(
    r"^/(usr/(local/)?(include|lib|lib64|share|go)|nix/store|opt/homebrew/Cellar)/"
    r"|/(site-packages|dist-packages|node_modules|lib/python3[.\d]*|go/pkg/mod)/"
    r"|/(\.cargo/(registry|git)|\.rustup/toolchains|\.m2/repository|\.gradle/caches)/"
)
# At any depth and in any letter case, for nested repositories and for disks that ignore case.
_PROTECTED = re.compile(
    rf"/({'|'.join(map(re.escape, PROTECTED))})/|/\.git/$"
    rf"|/\.git/(modules|worktrees)/.*/({'|'.join(map(re.escape, PROTECTED_IN_GIT))})/",
    re.IGNORECASE,
)


class Places:
    def __init__(
        self, files: Files, boundary: Boundary, temp: Temp | None, original: Path | None = None
    ) -> None:
        """`original` is the editor's folder, of which the workspace may be a copy."""
        self._original = original
        self._copied: dict[Path, list[tuple[Path, Path]]] = {}
        self._files, self._boundary, self._temp = files, boundary, temp
        self._resolved: dict[Path, Path] = {}
        self._secrets: tuple[Sequence[Path], dict[str, Path]] = (), {}
        self._protected: list[Path] | None = None
        self.resolve, self.read = files.resolve, files.read_saved

    async def for_many_writes(self) -> "Places":
        """A copy for one verdict, which resolves the protected names only once."""
        places = copy.copy(self)
        places._protected = await self._files.resolve_all(self._boundary.protected)
        return places

    def meant(self, path: Path) -> Path:
        return self._temp.meant(path) if self._temp else path

    def is_temporary(self, path: Path) -> bool:
        return self._temp is not None and self._temp.holds(path)

    async def kind(self, path: Path) -> str | None:
        try:
            entry = await self._files.stat(path)
        except OSError:  # a pattern, say, that is too long for a name
            return None
        return entry.kind if entry else None

    async def checkout_of(self, folder: Path) -> Path | None:
        return await checkout_among(self._files, await self.resolve(folder))

    async def from_workspace(self, folder: Path) -> str:
        [top] = await self._folders(self._boundary.workspace[:1])
        return relpath(await self.resolve(folder), top)

    async def in_workspace(self, real: Path) -> bool:
        return bool(_innermost(real, await self._folders(self._boundary.workspace)))

    async def writable(self) -> list[Path]:
        return await self._folders(self._boundary.writable)

    async def is_writable(self, real: Path) -> bool:
        return bool(_opening(real, await self.writable()))

    async def is_readable(self, real: Path) -> bool:
        return bool(await self._open_folder(real) or _LIBRARY.search(f"{real}/"))

    async def is_closed(self, real: Path) -> bool:
        """Whether a path is in the part of the user's home that the sandbox hides."""
        if await self._open_folder(real):
            return False
        return home.is_closed(real, (await self._folders(self._boundary.workspace))[0])

    async def is_secret(self, real: Path) -> bool:
        """Whether a path is in a secret folder, or is a folder whose search would reach one."""
        name = _prefix(real).lower()
        for prefix, secret in (await self._secret_folders()).items():
            if prefix.startswith(name) and await self._files.stat(secret):
                return True
        return await self.is_in_a_secret(real)

    async def is_in_a_secret(self, path: Path) -> bool:
        """Whether a path is in a secret folder, in any letter case.

        A workspace inside one is not.
        """
        real = await self.resolve(path)
        name = _prefix(real).lower()
        around = [len(p) for p in await self._secret_folders() if name.startswith(p)]
        if not around:
            return False
        opened = await self._open_folder(real)
        return opened is None or len(_prefix(opened)) <= max(around)

    async def is_protected(self, path: Path, real: Path) -> bool:
        for candidate, roots in (
            (Path(normpath(path)), self._boundary.workspace),
            (real, await self._folders(self._boundary.workspace)),
        ):
            root = _innermost(candidate, roots)
            if _PROTECTED.search(f"/{candidate.relative_to(root or '/')}/"):
                return True
        writable = await self.writable()
        if _innermost(real, writable) and not _opening(real, writable):
            return True  # a setting of the home, which an editor has given as the workspace
        # A protected name may be a link, made at any time, to a file with an ordinary name.
        protected = self._protected or await self._files.resolve_all(self._boundary.protected)
        return _is_within(_innermost(real, protected), _innermost(real, writable))

    async def roots(self) -> set[Path]:
        """Where a rule's relative glob starts."""
        return {*self._boundary.workspace, *await self._folders(self._boundary.workspace)}

    async def copied(self) -> list[tuple[Path, Path]]:
        """Pairs of the copy's top and each name of the original's, if the workspace is a copy."""
        workspace = self._boundary.workspace[0]
        if self._original in (None, workspace):
            return []
        if workspace not in self._copied:
            assert self._original
            copy, original = await self.resolve(workspace), await self.resolve(self._original)
            top = await self.checkout_of(copy) or copy
            below = len(copy.relative_to(top).parts)
            names = {self._original, original}
            tops = (Path(*name.parts[: max(1, len(name.parts) - below)]) for name in names)
            self._copied[workspace] = [(top, each) for each in tops]
        return self._copied[workspace]

    async def _secret_folders(self) -> dict[str, Path]:
        if self._secrets[0] != self._boundary.secret:
            secrets = await self._folders(self._boundary.secret)
            self._secrets = self._boundary.secret, {_prefix(s).lower(): s for s in secrets}
        return self._secrets[1]

    async def _open_folder(self, real: Path) -> Path | None:
        folders = (*self._boundary.writable, *self._boundary.readable)
        return _opening(real, await self._folders(folders))

    async def _folders(self, paths: Sequence[Path]) -> list[Path]:
        if new := [path for path in paths if path not in self._resolved]:
            self._resolved.update(zip(new, await self._files.resolve_all(new), strict=True))
        return [self._resolved[path] for path in paths]


def originals(path: Path, copied: Sequence[tuple[Path, Path]]) -> list[Path]:
    """What a path in a copy is a copy of. A rule about those holds for it too."""
    return [old / path.relative_to(new) for new, old in copied if home.is_inside(path, new)]


def _opening(path: Path, folders: Iterable[Path]) -> Path | None:
    folder = _innermost(path, folders)
    return folder if folder and home.opens(folder, path) else None


def _innermost(path: Path, folders: Iterable[Path]) -> Path | None:
    name = _prefix(path)
    around = (folder for folder in folders if name.startswith(_prefix(folder)))
    return max(around, key=lambda folder: len(folder.parts), default=None)


def _prefix(path: Path) -> str:
    """What the name of everything in it begins with. `is_relative_to` is twenty times slower."""
    return f"{str(path).rstrip('/')}/"


def _is_within(inner: Path | None, outer: Path | None) -> bool:
    return inner is not None and (outer is None or inner.is_relative_to(outer))
