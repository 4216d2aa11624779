"""What the user has decided about one workspace, kept where that workspace cannot change it."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib.git import checkout_of
from dsh_acp.lib.storage import save
from dsh_acp.seams.data import Json

FORMAT = 1


class Ledger:
    """A list of entries in one JSON file. It is read afresh, since other windows change it too."""

    def __init__(self, folder: Path, workspace: Path) -> None:
        self._workspace = os.path.realpath(workspace)
        self._path = folder / f"{hashlib.sha256(os.fsencode(self._workspace)).hexdigest()}.json"

    def read(self) -> list[Json]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["version"] > FORMAT:
                raise Failure(f"{self._path} is in a newer format. Upgrade dsh-acp to use it.")
            if self._is_another_folder(stored.get("folder")):
                return []
            return [dict(entry) for entry in stored["entries"]]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Failure(f"{self._path} cannot be read: {error}. Fix or delete it.") from None

    def write(self, entries: list[Json], *, sync: bool = True) -> None:
        stored = {"version": FORMAT, "workspace": self._workspace, "entries": entries}
        with suppress(OSError):
            stored["folder"] = [os.stat(self._workspace).st_ino, self._cloned()]
        save(self._path, f"{json.dumps(stored)}\n".encode(), sync=sync)

    def _is_another_folder(self, stored: list[int] | None) -> bool:
        """A clone that takes a renamed folder's place gets nothing of what was decided there."""
        with suppress(OSError):
            if stored and stored[0] != os.stat(self._workspace).st_ino:
                return not stored[1] or stored[1] != self._cloned()  # it may be on a new disk
        return False

    def _cloned(self) -> int:
        """The time at which the workspace's repository was made, or 0."""
        with suppress(OSError):
            if top := checkout_of(Path(self._workspace)):
                return os.stat(top / ".git/description").st_mtime_ns
        return 0
