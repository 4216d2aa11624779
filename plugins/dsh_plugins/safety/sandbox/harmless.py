"""Which changes to protected files bring in no code, and so need no question."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from dsh_acp.lib import git, home
from dsh_acp.lib.folder_index import PROTECTED_NAMES
from dsh_acp.seams.changes import ABSENT, Change, State
from dsh_acp.seams.sandbox import is_harmless_git_setting
from dsh_plugins.safety.sandbox.copies import Copies
from dsh_plugins.safety.sandbox.watches import Watch


class Harmless:
    def __init__(
        self, copies: Copies, watch: Watch, protected: set[Path], roots: Collection[str]
    ) -> None:
        self._copies, self._watch, self._protected, self._roots = copies, watch, protected, roots

    def covers(self, change: Change) -> bool:
        path = Path(change.path)
        if any(map(path.is_relative_to, self._watch.approved)):
            return True
        return self._is_harmless_in_a_subfolder(change) or self._is_harmless_in_git(change)

    def _is_harmless_in_a_subfolder(self, change: Change) -> bool:
        """Subfolders get deleted, moved and copied, and worktrees and submodules are made there."""
        folder, name = self._split(change.path)
        if not name or folder in self._roots:
            return False
        if change.after == ABSENT:
            # `git submodule deinit` leaves an empty folder.
            return not os.path.lexists(folder) or (
                name == ".git" and not home.entries(Path(folder))
            )
        if name == ".git":
            data = self._copies.content(change.after) or b""
            git_dir = os.fsdecode(data).removeprefix("gitdir: ").rstrip("\r\n")
            config = Path(os.path.realpath(os.path.join(folder, git_dir)), "config")
            return data.startswith(b"gitdir: ") and config in self._protected
        is_new_file = change.before == ABSENT and change.after.kind == "file"
        return is_new_file and (name, change.after) in self._versions_before

    @cached_property
    def _versions_before(self) -> set[tuple[str, State]]:
        closed = (path for path in self._protected if not self._watch.can_write(path))
        files = self._copies.take(closed).files | self._watch.before.files
        return {(self._split(path)[1], state) for path, state in files.items()}

    def _split(self, path: str) -> tuple[str, str]:
        """The folder that holds the protected name, and the rest. Both are empty without one."""
        roots = [root for root in self._roots if path.startswith(f"{root}/")]
        parts = path.split("/")
        for index in range(max(roots, key=len).count("/") + 1, len(parts)) if roots else ():
            if parts[index].lower() in PROTECTED_NAMES:
                return "/".join(parts[:index]), "/".join(parts[index:])
        return "", ""

    def _is_harmless_in_git(self, change: Change) -> bool:
        path = Path(change.path)
        if ".git" not in path.parent.parts:
            return False
        if change.after == ABSENT:  # what is left of a repository or a worktree that was removed
            folder = path.parent.parent if path.parent.name == "hooks" else path.parent
            return not (folder / "HEAD").exists()
        old = b"" if change.before == ABSENT else self._copies.content(change.before)
        new = self._copies.content(change.after)
        if old is None or new is None:
            return False
        if path.name == "commondir":
            return path.parent.parent.name == "worktrees" and new.strip() == b"../.."
        if path.name != "config":
            return False
        before, after = git.settings_in(old), git.settings_in(new)
        if before is None or after is None:
            return False
        return all(
            key.lower() in self._watch.git_settings
            or is_harmless_git_setting(key, value)
            or self._places_a_submodule(path, key, value)
            for key, value in before ^ after
        )

    def _places_a_submodule(self, config: Path, key: str, value: str) -> bool:
        """A work tree elsewhere would let the user's next checkout write anywhere."""
        if key != "core.worktree" or "modules" not in config.parts:
            return False
        folder = os.path.realpath(config.parent / value)
        is_inside = any(folder.startswith(f"{root}/") for root in self._roots)
        return is_inside and not self._split(f"{folder}/")[1]
