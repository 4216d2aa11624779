"""The agent's end of the pipes to a scanner. It blocks, so it is used from threads."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from dsh_plugins.changes.record.scanner.messages import Findings, ScanRequest, Setup

COMMAND = (sys.executable, "-P", "-m", "dsh_plugins.changes.record.scanner")
INHERITED = ("PYTHON", "LANG", "LC_", "HOME", "LD_LIBRARY_PATH", "DYLD_")
"""What Python needs to start, and to spell the names of files as the agent does."""


class ScannerClient:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.members = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._one_request = threading.Lock()
        self._is_closed = False

    def scan(self, request: ScanRequest) -> Findings:
        """Raises `OSError`. A scanner that fails is replaced once, and reads on in the manifest."""
        with self._one_request:
            for _ in range(2):
                answer = self._ask(request)
                if isinstance(answer, Findings):
                    return answer
                self._stop()
            raise OSError(answer)

    def close(self) -> None:
        self._is_closed = True
        if process := self._process:
            process.kill()  # a scan may be under way
        with self._one_request:
            self._stop()

    def _ask(self, request: ScanRequest) -> Findings | str:
        if self._is_closed:
            return "the session has closed"
        messages: list[object] = [request]
        if self._process is None:
            messages.insert(0, self.setup)
            self._process = subprocess.Popen(
                COMMAND,
                cwd="/",
                env={name: text for name, text in os.environ.items() if name.startswith(INHERITED)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # so that Ctrl-C in a terminal stops only the command
            )
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            requests.write(b"".join(map(pickle.dumps, messages)))
            requests.flush()
            answer: Findings | str = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            return "the program that takes snapshots has ended"
        return answer

    def _stop(self) -> None:
        if self._process:
            process, self._process = self._process, None
            with suppress(BrokenPipeError), process:
                process.kill()
