"""Which sandboxes this machine can give, found without the agent's own trial."""

import shutil
import subprocess
import sys
from functools import cache

import pytest

from dsh_plugins.safety.sandbox import restrict


def need_sandbox(*providers):
    """Skip, which in CI is a failure, unless one of these works here. By default, any will do."""
    providers = providers or ("bubblewrap", "landlock", "seatbelt")
    if not any(map(_works, providers)):
        pytest.skip(f"this machine has no working {' or '.join(providers)}")


@cache
def _works(provider):
    if sys.platform == "darwin" or provider == "seatbelt":
        return (sys.platform, provider) == ("darwin", "seatbelt")
    if provider == "landlock":
        return restrict.version() >= restrict.OLDEST_VERSION
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and subprocess.run(trial, capture_output=True).returncode == 0
