"""What a path was before a call, and after it. Contents are blobs of the session."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_acp.kernel import Failure, Point
from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event, Record, ToolStarted
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Result


class FilesChanged(Event, frozen=True):
    """A call changed files."""

    type = "files/changed"
    lasting = True
    call: str
    changes: str
    """The blob that lists them, which `changes_in` reads."""
    size: int = 0
    """How many bytes of the session's budget for snapshots their new contents took."""


class TouchUp(Point[None]):
    """A program such as a hook runs, and may format what the agent changed. A rewind covers it."""

    call: str = ""
    """The call whose files it is for. By default, those of the whole turn."""


class ChildExecute(Point[Result]):
    """A subagent's call runs in this session's workspace. Its `Execute` is in its own session."""

    call: Call
    intent: Intent


class State(Data, frozen=True):
    kind: Literal["absent", "file", "link", "folder", "unknown"]
    """`unknown` is too large, unreadable, no ordinary file, or somewhere that is ignored."""
    mode: int = 0
    content: str = ""
    """A link's target, or a file's SHA-256, by which `content_of` finds it."""


ABSENT, UNKNOWN = State("absent"), State("unknown")
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}


class Change(Data, frozen=True):
    path: str
    """Relative to the workspace, if it is inside. No folder in it is a link."""
    before: State
    after: State
    linked: bool = False
    """Whether it became a hard link, so that writing to it would change another file too."""
    contested: bool = False
    """Whether a command of another session, which ran at the same time, may have done it."""


class Net(Struct):
    """Several changes to one path, as one."""

    before: State
    after: State
    seen: set[State]
    mixed: bool = False
    """Whether somebody else changed it in between."""
    linked: bool = False
    contested: bool = False


def log_changes(session: Session, call: str, changes: Sequence[Change], size: int = 0) -> None:
    if changes:
        session.append(FilesChanged(call, save_changes(session, changes), size))


def save_changes(session: Session, changes: Sequence[Change]) -> str:
    # In a blob, since a command may change thousands, and a name need not be valid Unicode.
    return session.save_blob(json.dumps(msgspec.to_builtins(changes)).encode())


def changes_in(blobs: Path, name: str) -> list[Change]:
    try:
        return msgspec.convert(json.loads((blobs / name).read_bytes()), list[Change])
    except (OSError, ValueError) as error:
        raise Failure(f"The record of changed files in {blobs} is lost: {error}") from None


def content_of(blobs: Path, state: State) -> bytes | None:
    """A file's bytes. None if it is no file, or if a command made it beyond the budget."""
    try:
        return (blobs / state.content).read_bytes() if state.kind == "file" else None
    except FileNotFoundError:
        return None


def is_work(path: str, change: Change | Net) -> bool:
    """Whether a person would count it as a changed file: no folder, no cache, and ours."""
    is_folder = {change.before.kind, change.after.kind} <= {"absent", "folder"}
    return not (is_folder or change.contested) and _CACHES.isdisjoint(path.split("/"))


def changes_of(session: Session, call: str) -> list[Change]:
    """The work of a call that has just run, with one change for each file."""
    logged = []
    for record in reversed(session.records):
        if isinstance(record.event, FilesChanged) and record.event.call == call:
            logged.append(record)
        elif record.event == ToolStarted(call):
            break
    nets = changed_since(reversed(logged), session.folder, 0)
    return [Change(path, net.before, net.after) for path, net in nets.items() if is_work(path, net)]


def changed_since(records: Iterable[Record], blobs: Path, seq: int) -> dict[str, Net]:
    """Files have one history, whatever became of the conversation: a rewind is a change too."""
    nets: dict[str, Net] = {}
    for record in records:
        if record.seq >= seq and isinstance(record.event, FilesChanged):
            for change in changes_in(blobs, record.event.changes):
                net = nets.setdefault(change.path, Net(change.before, ABSENT, {change.before}))
                net.mixed |= change.before not in net.seen
                net.linked |= change.linked
                net.contested |= change.contested
                net.after = change.after
                net.seen.add(change.after)
    return {
        path: net
        for path, net in sorted(nets.items())
        if net.before != net.after or net.after == UNKNOWN
    }
