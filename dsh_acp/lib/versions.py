"""From a recorded `State` to the `Version` that git would hold of it."""

import os
from collections.abc import Callable

from dsh_acp.seams.changes import State
from dsh_acp.seams.worktrees import Version


def version_of(state: State, content: Callable[[State], bytes | None]) -> Version | None:
    """The version that a state stands for. None if it is neither a link nor a file with a copy."""
    if state.kind == "link":
        return Version("link", os.fsencode(state.content))
    if (data := content(state)) is None:
        return None
    return Version("executable" if state.mode & 0o100 else "file", data)
