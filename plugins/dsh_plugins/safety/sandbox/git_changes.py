"""Which changes to git's own protected files could run no code, and so need no question."""

import os
import subprocess

from dsh_acp.seams.sandbox import is_harmless_git_setting
from dsh_plugins.safety.sandbox.copies import Change
from dsh_plugins.safety.sandbox.installed import installed

_GIT = installed("git")


def is_harmless_in_git(change: Change, allowed_keys: tuple[str, ...]) -> bool:
    path = change.path
    if ".git" not in path.parent.parts:
        return False
    if change.after is None:  # what is left of a repository or a worktree that has been removed
        folder = path.parent.parent if path.parent.name == "hooks" else path.parent
        return not (folder / "HEAD").exists()
    if path.name == "commondir":
        return path.parent.parent.name == "worktrees" and change.after.text.strip() == "../.."
    if path.name != "config" or change.after.is_link:
        return False
    before, after = (
        _settings(change.before.data if change.before else b""),
        _settings(change.after.data),
    )
    if before is None or after is None:
        return False
    return all(
        key.lower() in allowed_keys or is_harmless_git_setting(key, value)
        for key, _, value in (setting.partition("\n") for setting in before ^ after)
    )


def _settings(config: bytes | None) -> set[str] | None:
    """As git itself reads them. It follows no include here, and runs nothing."""
    if config is None or _GIT is None:
        return None
    command = [_GIT, "config", "--file", "-", "--list", "--null"]
    done = subprocess.run(command, input=config, capture_output=True, cwd="/", env={})
    return None if done.returncode else set(os.fsdecode(done.stdout).split("\0")[:-1])
