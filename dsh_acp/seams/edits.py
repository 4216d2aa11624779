"""Creating, changing, moving and deleting files, for any tool that does so.

A tool reads the files, works out their new bytes, and returns `intent` of that. The card, the
approval, the editor's buffers, hooks, language servers and a rewind all follow from the intent.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.lib import text
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.events import Event
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError

MAX_KEPT_BYTES = 2**19

LineRanges = tuple[tuple[int, int], ...]
"""The first and the last line of each, counted from 1, in order."""
ALL_LINES: LineRanges = ((1, 2**31),)


class Edit(Struct, frozen=True):
    path: Path
    old: bytes | None
    """What the file holds now. None creates it."""
    new: bytes | None
    """What it will hold. None deletes it."""
    moved_to: Path | None = None
    """The file's new name, which must be free."""


class FileSeen(Event, frozen=True):
    """The model knows the file in this state, because it read it or wrote it."""

    type = "file/seen"
    path: str
    hash: str
    """Its SHA-256. If `keep_copy` kept it, the content is the session's blob of that name."""
    unseen: LineRanges = ()
    """The lines that no read of this content has shown."""


class FilesNoticed(Event, frozen=True):
    """The model has been told of these files, as they are now. A deleted one has no hash."""

    type = "files/noticed"
    hashes: dict[str, str]


class Seen(Struct, frozen=True):
    """What the model knows of one file, as SHA-256 hashes."""

    read: str
    """The content that it last read or wrote. Empty if it has never been shown the file."""
    expected: str
    """That content after the changes that it made or was told of. Empty for a file that is gone."""
    unseen: LineRanges = ()
    """The lines of `read` that it has not been shown."""


def keep_copy(session: Session, data: bytes) -> None:
    """Save what the model has seen, to show it later what changed. No secret is written."""
    if len(data) <= MAX_KEPT_BYTES and text.transformed(data, redact) == data:
        session.save_blob(data)


class Edits(Protocol):
    async def current(self, path: Path) -> bytes | None:
        """The file as the user sees it, unsaved text included. None if there is no such file.

        A secret in it is masked, and `intent` puts the value back.
        """

    async def intent(self, edits: Sequence[Edit], remark: str = "") -> Intent:
        """One call that makes all of the edits or none. `remark` is added to its result.

        It fails if a file is no longer as `old` says when the call has been approved.
        """

    def failure(self, paths: Sequence[Path], error: ToolError) -> Intent:
        """A call that only fails. Return it when the error tells something of the files' content,
        so that the policy decides whether the model may read them."""

    def seen(self) -> Mapping[Path, Seen]:
        """The files that the model has read or edited, the most recent last."""

    def note_seen(self, path: Path, data: bytes, left_out: LineRanges = ()) -> None:
        """The model has been shown the file, less those lines."""

    def require_seen(self, path: Path, data: bytes) -> None:
        """Raise `ToolError` unless the model has seen all of this content, which is to go."""
