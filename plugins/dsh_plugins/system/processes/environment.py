"""The variables that programs inherit from us."""

import os
from collections.abc import Collection

from dsh_acp.lib.programs import search_path, trusted_path
from dsh_acp.lib.secrets import is_secret_name

# An agent that a git hook starts gets these, and they would lead its own git elsewhere.
_NAME_A_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)


def inherited(passed: Collection[str], is_own: bool) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if k in passed or not is_secret_name(k)}
    env.pop("GIT_SEQUENCE_EDITOR", None)  # nobody is there to use it
    if is_own:
        env = {name: value for name, value in env.items() if name not in _NAME_A_REPOSITORY}
    path = trusted_path() if is_own else os.pathsep.join(search_path())
    return {"HOME": os.path.expanduser("~"), **env, "PATH": path}
