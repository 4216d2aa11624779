"""The variables that programs inherit from us."""

import os
import re

_SECRET = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.I)
# An editor started from a desktop may pass on a short PATH, or none.
_USUAL_PATH = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")


def inherited() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not _SECRET.search(name)}
    path = dict.fromkeys(filter(None, [*env.get("PATH", "").split(os.pathsep), *_USUAL_PATH]))
    return {"HOME": os.path.expanduser("~"), **env, "PATH": os.pathsep.join(path)}
