"""What a command line that has run says about the code. The closing line and `/check` both ask.

`line` finds the programs of a line with their folders and statuses, `targets` finds what they are
pointed at, `summaries` reads what the runners printed, `log` finds the lines in a session's log,
and `evidence` places them among changes.
"""

import os
import re
from typing import Literal

from msgspec import Struct

from dsh_acp.lib.shell.programs import Words

Outcome = Literal["failed", "missing", "unfinished", "empty", "unknown", "succeeded", "asked"]
"""`empty` found nothing to run, and `asked` only printed help or a plan."""

_DISPLAY_OPTION = re.compile(r"-[qvxs]+|--(quiet|verbose|no-header|tb=\w+|color=\w+|no-color)")


class Run(Struct, frozen=True):
    """One program of a line."""

    words: Words
    """As it was typed, with its variables and without its redirections."""
    folder: str
    """Absolute. After a `cd` that cannot be followed, it ends in `LOST`."""
    outcome: Outcome
    check: str = ""
    """The program or task, such as `pytest`, if it is known to test or check code."""
    setup: tuple[str, ...] = ()
    """What else it depends on: the line's earlier `export`s, or the whole line."""
    passed: int | None = None
    """How many tests, by the runner's own count."""
    has_begun: bool = True
    """False if it is to run tests, and its output shows none, as after a mistyped option."""
    follows_a_writer: bool = False
    """Whether an earlier command of its line may have changed files."""
    precedes_a_writer: bool = False
    targets: tuple[str, ...] = ()
    """For a check, the absolute paths that its options and arguments point it at."""

    @property
    def places(self) -> tuple[str, ...]:
        """Where the code is that it ran on."""
        return self.targets or (self.folder,)

    @property
    def command(self) -> str:
        return " ".join(f'"{word}"' if re.search(r"\s", word) else word for word in self.words)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two runs of the same thing, however much each printed."""
        words = tuple(word for word in self.words if not _DISPLAY_OPTION.fullmatch(word))
        return self.folder, self.setup, words

    @property
    def is_whole(self) -> bool:
        """Whether nothing after the check's name picks a part of it."""
        words = [word for word in self.words if not _DISPLAY_OPTION.fullmatch(word)]
        while words and words[-1] in ("run", ".", "./..."):
            words.pop()
        last = os.path.basename(words[-1]) if words else ""
        return [last] == self.check.split()[-1:]


LOST = "?"
