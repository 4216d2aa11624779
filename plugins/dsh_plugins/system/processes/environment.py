"""The variables that programs inherit from us."""

import os
from collections.abc import Collection

from dsh_acp.seams.secrets import is_secret_name

# An editor started from a desktop may pass on a short PATH, or none.
_USUAL_PATH = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")


def inherited(passed: Collection[str]) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if k in passed or not is_secret_name(k)}
    env.pop("GIT_SEQUENCE_EDITOR", None)  # nobody is there to use it
    path = dict.fromkeys(filter(None, [*env.get("PATH", "").split(os.pathsep), *_USUAL_PATH]))
    return {"HOME": os.path.expanduser("~"), **env, "PATH": os.pathsep.join(path)}
