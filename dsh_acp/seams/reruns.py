"""A rerun gives a recorded thread's prompts to other models and presets. Each try is an attempt.

An attempt is an ordinary session, and its own log says what it is. The original's log may be locked
by an editor, so only an empty file in the original's folder leads from there to each attempt.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event
from dsh_acp.seams.store import Header, NoSuchSession, Store

E = TypeVar("E", bound=Event)


class Choice(Data, frozen=True):
    model: str
    preset: str
    run: int = 1
    """Counted from 1, among the attempts with this model and preset."""


class Score(Data, frozen=True):
    """An attempt's row of the table."""

    reason: str
    """Why it ended, in the words of `run --json`: `completed`, `refused`, `max_steps` and so on."""
    check: str = ""
    """`passed`, `failed` or `unknown`. It is empty if there was no check to run."""
    files: int = 0
    added: int = 0
    """Lines, as is `removed`."""
    removed: int = 0
    steps: int = 0
    refusals: int = 0
    tokens: int = 0
    """Input and output, those of subagents and summaries included."""
    cost: float | None = None
    """In US dollars, if the price of every request is known."""
    seconds: float = 0


class AttemptBegan(Event, frozen=True):
    type = "rerun/attempt"
    lasting = True
    original: str
    """The session whose prompts it is given."""
    rerun: int
    """When the rerun began, in milliseconds since 1970. All of its attempts have the same."""
    choice: Choice
    doubts: tuple[str, ...] = ()
    """A Markdown sentence for each way in which it may not begin as the original did."""


class AttemptEnded(Event, frozen=True):
    type = "rerun/result"
    lasting = True
    score: Score
    patch: str
    """The name of the blob with its changes."""


class Attempt(Data, frozen=True):
    id: str
    """Of its session."""
    original: str
    rerun: int
    choice: Choice
    doubts: tuple[str, ...] = ()
    score: Score | None = None
    """None while it runs, or if it was killed."""
    patch: bytes = b""
    """Its changes, for `git apply` at the top of the repository. Secrets are not masked."""


def attempts(store: Store, id: str) -> list[Attempt]:
    """The attempts of every rerun of a thread, oldest first. Takes no lock, and writes nothing.

    `id` is that of the original or of any attempt. Raises `NoSuchSession`.
    """
    header = store.summary(id).header
    began = _last(store, header, AttemptBegan)
    original, ids = began.original if began else id, {id}
    with suppress(NoSuchSession, FileNotFoundError):  # the original is gone, or was never rerun
        ids = set(os.listdir(_links(store, store.summary(original).header)))
    headers = []
    for each in ids:
        with suppress(NoSuchSession):  # it was deleted, or has not had its first prompt
            headers.append(store.summary(each).header)
    headers.sort(key=lambda each: each.created)
    found = (_attempt(store, each) for each in headers)
    return [each for each in found if each and each.original == original]  # a fork copies the links


def link(store: Store, original: Header, attempt: str) -> None:
    """Let `attempts` find a session from the original's id."""
    folder = _links(store, original)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / attempt).touch()


def _links(store: Store, original: Header) -> Path:
    return store.folder(original) / "attempts"


def _attempt(store: Store, header: Header) -> Attempt | None:
    if (began := _last(store, header, AttemptBegan)) is None:
        return None
    attempt = Attempt(header.id, began.original, began.rerun, began.choice, began.doubts)
    if (ended := _last(store, header, AttemptEnded)) is None:
        return attempt
    patch = (store.folder(header) / ended.patch).read_bytes()
    return msgspec.structs.replace(attempt, score=ended.score, patch=patch)


def _last(store: Store, header: Header, kind: type[E]) -> E | None:
    lines = store.select(header, kind.type)
    return msgspec.convert(lines[-1]["data"], kind) if lines else None
