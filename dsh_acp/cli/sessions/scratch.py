"""A copy of a session's workspace, as it was before the session changed it."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.seams.changes import UNKNOWN, State, changed_since
from dsh_acp.seams.events import Record


def copy_as_it_began(workspace: Path, copy: Path, records: Sequence[Record], blobs: Path) -> None:
    def left_out(folder: str, names: list[str]) -> list[str]:
        # A `.git` that is a file leads to the real repository.
        return [
            path.name
            for path in (Path(folder, name) for name in names)
            if path == copy.parent
            or not (path.is_symlink() or path.is_dir() or (path.is_file() and path.name != ".git"))
        ]

    try:
        shutil.copytree(workspace, copy, symlinks=True, ignore=left_out)
        for name, net in changed_since(records, blobs, 0).items():
            path = copy / name
            inside = path.parent.resolve() == path.parent and path.is_relative_to(copy)
            if inside and net.before != UNKNOWN and not net.contested:
                _put(path, net.before, blobs)
    except OSError as error:
        raise Failure(f"Cannot make a scratch copy of {workspace}: {error}") from None


def _put(path: Path, state: State, blobs: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
    elif state.kind != "folder":
        shutil.rmtree(path)
    if state.kind != "absent":
        (path if state.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
    if state.kind == "link":
        os.symlink(state.content, path)
    elif state.kind == "file":
        shutil.copyfile(blobs / state.content, path)
        path.chmod(state.mode)
