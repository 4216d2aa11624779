"""What a path was before a call, and after it. Contents are blobs of the session."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_acp.kernel import Failure, Point
from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.session import Session


class FilesChanged(Event, frozen=True):
    """A call changed files."""

    type = "files/changed"
    lasting = True
    call: str
    changes: str
    """The blob that lists them."""


class TouchUp(Point[None]):
    """A program such as a hook runs, and may format what the agent changed. A rewind covers it."""

    call: str = ""
    """The call whose files it is for. By default, those of the whole turn."""


class State(Data, frozen=True):
    kind: Literal["absent", "file", "link", "folder", "unknown"]
    """`unknown` is too large, unreadable, no ordinary file, or somewhere that is ignored."""
    mode: int = 0
    content: str = ""
    """A file's blob, or a link's target."""


ABSENT, UNKNOWN = State("absent"), State("unknown")


class Change(Data, frozen=True):
    path: str
    """Relative to the workspace, if it is inside. No folder in it is a link."""
    before: State
    after: State


class Net(Struct):
    """Several changes to one path, as one."""

    before: State
    after: State
    seen: set[State]
    mixed: bool = False
    """Whether somebody else changed it in between."""


def log_changes(session: Session, call: str, changes: Sequence[Change]) -> None:
    if changes:
        # In a blob, since a command may change thousands, and a name need not be valid Unicode.
        listed = json.dumps(msgspec.to_builtins(changes)).encode()
        session.append(FilesChanged(call, session.save_blob(listed)))


def changed_since(records: Iterable[Record], blobs: Path, seq: int) -> dict[str, Net]:
    """Files have one history, whatever became of the conversation: a rewind is a change too."""
    nets: dict[str, Net] = {}
    for record in records:
        if record.seq >= seq and isinstance(record.event, FilesChanged):
            for change in _listed(blobs, record.event):
                net = nets.setdefault(change.path, Net(change.before, ABSENT, {change.before}))
                net.mixed |= change.before not in net.seen
                net.after = change.after
                net.seen.add(change.after)
    return {
        path: net
        for path, net in sorted(nets.items())
        if net.before != net.after or net.after == UNKNOWN
    }


def _listed(blobs: Path, event: FilesChanged) -> list[Change]:
    try:
        return msgspec.convert(json.loads((blobs / event.changes).read_bytes()), list[Change])
    except (OSError, ValueError) as error:
        raise Failure(f"The record of changed files in {blobs} is lost: {error}") from None
