"""Finds descendants that have left their process group, as daemons do, by a variable they inherit.

This needs Linux's `/proc`. Elsewhere it finds nothing.
"""

import os
import signal
from contextlib import suppress


def running() -> set[str]:
    try:
        return set(filter(str.isdecimal, os.listdir("/proc")))
    except OSError:
        return set()


def end(mark: str, older: set[str]) -> None:
    """Kill every process that has `mark`, a `NAME=value`, and is not one of the `older` ones."""
    seen, found = set(older), True
    while found:  # one may have forked since the list was made
        found = False
        for pid in running() - seen:
            seen.add(pid)
            with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
                if mark.encode() in environment.read().split(b"\0"):
                    found = True
                    os.kill(int(pid), signal.SIGKILL)
