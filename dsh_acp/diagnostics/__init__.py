"""Warnings and errors go to stderr and, since some editors drop that, to a rotating file."""

import logging
from functools import cached_property
from pathlib import Path

from dsh_acp.seams.config import Home


def diagnostics_file(home: Home) -> Path:
    return home.data / "diagnostics.log"


def capture_diagnostics(home: Home, *, to_stderr: bool) -> None:
    logging.basicConfig(handlers=[_Deferred(diagnostics_file(home), to_stderr)], force=True)
    logging.captureWarnings(True)


class _Deferred(logging.Handler):
    """Loads structlog at the first record, so a run in which nothing goes wrong never does."""

    def __init__(self, file: Path, to_stderr: bool) -> None:
        super().__init__()
        self._file, self._to_stderr = file, to_stderr

    @cached_property
    def _sinks(self) -> list[logging.Handler]:
        from dsh_acp.diagnostics.sinks import open_sinks

        return list(open_sinks(self._file, self._to_stderr))

    def emit(self, record: logging.LogRecord) -> None:
        for sink in self._sinks:
            sink.handle(record)
