"""Ends our children when we cannot: editors stop an agent with SIGKILL.

A small shell, outside our process group, reads the list of running groups from a pipe. The system
closes that pipe however we end, and the shell then kills the groups on the last list.
"""

import subprocess
from contextlib import suppress

_SCRIPT = 'while read -r line; do all=$line; done; for id in $all; do kill -s KILL -- "-$id"; done'


class Watchdog:
    def __init__(self) -> None:
        self.groups: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._shell is None or self._shell.poll() is not None:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def watch(self, group: int) -> None:
        self.groups.add(group)
        self._tell()

    def forget(self, group: int) -> None:
        self.groups.discard(group)
        self._tell()

    def close(self) -> None:
        if shell := self._shell:
            self._shell = None
            shell.communicate()

    def _tell(self) -> None:
        if self._shell and self._shell.stdin:
            with suppress(BrokenPipeError):  # it was killed; `start` brings it back
                self._shell.stdin.write(f"{' '.join(map(str, self.groups))}\n".encode())
