"""What the agent and the scanner say to each other. A `str` in place of an answer is an error."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

State = tuple[Literal["absent", "file", "link", "folder", "unknown"], int, str]
"""The fields of the seam's `State`."""

Signature = tuple[int, int] | None
"""The size and the time of modification of what is at a path."""
FOLDER = (0, 0)
"""The signature of every folder, since its time changes with what is in it."""


class Setup(Struct, frozen=True):
    """The first message, which gets no answer."""

    root: Path
    store: Path
    workspace: str
    skipped: set[str]
    max_bytes: int
    """How much of the folder may be copied."""
    watch: bool


class Bookmark(Struct, frozen=True):
    """A place in a manifest, and so the state of the folder at one scan."""

    manifest: str
    offset: int


class ScanRequest(Struct, frozen=True):
    """Bring the snapshot up to date, and report what changed since this session's last scan."""

    session: str
    running: Literal["", "command", "job"]
    """What the session runs from now on. If nothing, its next scan reports nothing."""
    git: tuple[tuple[str, ...], dict[str, str]]
    output_bytes: int
    """How much of commands' ignored output the store may hold."""
    everything: bool = False
    """Whether to check every file, whatever the watcher says."""
    since: Bookmark | None = None
    """The session's last scan, if something has run since. Another scanner may have made it."""


class Found(Struct, frozen=True):
    path: str
    before: State
    after: State
    linked: bool
    ignored: bool
    signatures: tuple[Signature, Signature]
    time: int | None
    """When it last changed, in nanoseconds. Of a removal that is not known."""


class GitNews(Struct, frozen=True):
    top: str
    git_dir: str
    old_head: str
    new_head: str
    refs: dict[str, tuple[str, str]]
    stashed: tuple[str, ...]
    dropped: dict[str, str]
    lost: str
    is_new: bool


class Findings(Struct, frozen=True):
    changes: list[Found]
    git: list[GitNews]
    unkept: list[str]
    """The files and folders that have no copy, less those that the user has agreed to."""
    bookmark: Bookmark


def place_of(path: str) -> str:
    """What an agreement about a file covers: its folder, unless that is the top."""
    return path.rpartition("/")[0] or path
