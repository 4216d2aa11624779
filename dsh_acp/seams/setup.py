"""The set-up files that plugins have found, for `/status` and `dsh-acp doctor`."""

from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Question

NEEDS_TRUST = "it needs /trust"


class SetupFile(Struct, frozen=True):
    path: Path
    holds: str
    """Such as "hooks" or "instructions for `src/**`"."""
    obstacle: str = ""
    """Why it does not apply, if it does not."""


class FindSetupFiles(Question[list[SetupFile]]):
    """Listeners return the files and folders that they have found."""
