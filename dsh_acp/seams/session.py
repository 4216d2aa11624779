"""One conversation: its log, and what follows from it. Append first; everything else listens."""

import hashlib
import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio
import msgspec

from dsh_acp.kernel import Context, Failure, Point
from dsh_acp.lib.secrets.events import UNMASKED, masked
from dsh_acp.lib.storage import write_atomically
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Event, PrefixReset, Prompted, Record, TurnEnded
from dsh_acp.seams.records import from_lines, to_line
from dsh_acp.seams.store import Header, Journal, Store, StoreError
from dsh_acp.seams.transcript import Transcript
from dsh_acp.seams.turns import standing

E = TypeVar("E", bound=Event)
P = ParamSpec("P")
Apply = Callable[Concatenate[Context, P], None]


class CatchUp(Point[None]):
    """Whoever shows the log waits here while it is behind, which slows a stream to its pace."""


class Session:
    """A session's log. Each appended event is emitted twice: as itself, and inside its `Record`."""

    def __init__(self, ctx: Context, store: Store, header: Header, cwd: Path) -> None:
        self.header = header
        self.id = header.id
        self.local_cwd = cwd
        """The folder that the editor has open, as it spells it. Config and trust belong to it."""
        self.cwd = cwd
        """The workspace, for `Files` and `Processes`. A target or isolation puts it elsewhere."""
        self.is_in_worktree = False
        """Whether `cwd` is a copy on this machine, whose files the editor can open as they are."""
        self.relocate: Callable[[Path], Path] = lambda path: path
        """Where a path outside the workspace really is. The sandbox has a `/tmp` of its own."""
        self.refresh_secrets: Callable[[object], None] = lambda _: None
        """Is told of what is about to be masked, so that a key that was just saved is known."""
        self.records: list[Record] = []
        self.transcript = Transcript()
        self.folder = store.folder(header)
        self._ctx, self._store = ctx, store
        self._journal: Journal | None = None
        self._next_seq = 0
        # By the name of the type, since reloading a plugin gives its events a new class.
        self._by_type: defaultdict[str, list[Any]] = defaultdict(list)
        self._unread: dict[str, list[Json]] = {}
        self._read_late: list[Record] = []
        self._unannounced: deque[Record] = deque()

    @property
    def is_subagent(self) -> bool:
        """Whether a model writes its prompts, so that a command in them is not the user's."""
        return bool(self.header.parent)

    def restore(self, journal: Journal, records: Iterable[Record], next_seq: int) -> None:
        """Take up a claimed log where it ends."""
        self._journal, self._next_seq = journal, next_seq
        for record in records:
            self._remember(record)

    def set_aside(self, lines: Iterable[Json]) -> None:
        """Hold lines of types that no plugin knows, in case a reload brings that plugin back."""
        for line in lines:
            self._unread.setdefault(line["type"], []).append(line)

    def append(self, event: Event) -> Record:
        """The record holds the event as it was logged: with a mask for each known secret."""
        if type(event) not in UNMASKED:
            self.refresh_secrets(event)
            event = masked(event)
        record = Record(self._next_seq, time.time_ns() // 1_000_000, event)
        if self._journal:
            self._journal.append([to_line(record)])
        elif isinstance(event, Prompted):
            self._create([*self.records, record])
        self._next_seq += 1
        self._remember(record)
        self._announce(record)
        return record

    async def stream(self, event: Event) -> None:
        """Append one of many events, no faster than they can be shown."""
        self.append(event)
        await self._ctx.run(CatchUp(), anyio.lowlevel.checkpoint_if_cancelled)

    async def sync(self) -> None:
        if self._journal:
            await anyio.to_thread.run_sync(self._journal.sync)

    def end_turn(self, end: TurnEnded) -> None:
        if self.transcript.in_turn:
            for event in self.transcript.closing(end):
                self.append(event)

    def all(self, kind: type[E]) -> Sequence[E]:
        """The events of one kind, less those that a rewind took back."""
        if "type" not in vars(kind):
            inherited = self._by_type[getattr(kind, "type", "")]
            return [event for event in inherited if isinstance(event, kind)]
        if kind.type in self._unread:
            self._read_late += from_lines(self.id, self._unread[kind.type])
            del self._unread[kind.type]
            self._keep_what_stands()
        events = self._by_type[kind.type]
        if events and not (isinstance(events[0], kind) and isinstance(events[-1], kind)):
            events[:] = [_as(kind, event) for event in events]
        return events

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.all(kind)), None)

    def watch(
        self,
        ctx: Context,
        kind: type[E],
        listener: Callable[[E], None],
        forget: Callable[[], None] | None = None,
    ) -> None:
        """Call `listener` with every event of one kind, past and future.

        After a rewind, `forget` is called, and `listener` hears the events that still stand.
        """

        def catch_up() -> None:
            for event in self.all(kind):
                listener(event)

        def start_over(reset: PrefixReset) -> None:
            if forget and reset.back_to is not None:
                forget()
                catch_up()

        catch_up()
        ctx.on(kind)(listener)
        ctx.on(PrefixReset)(start_over)

    def path(self, name: str) -> Path:
        """The absolute path for a name that the model or the user gave."""
        path = self.cwd / (Path(name).expanduser() if name.startswith("~/") else name)
        stays = path.is_relative_to(self.cwd) or path.is_relative_to(self.folder)
        return path if stays else self.relocate(_moved(path, self.local_cwd, self.cwd))

    def local(self, path: Path) -> Path:
        """The name by which the editor knows a path of the workspace."""
        return path if self.is_in_worktree else _moved(path, self.cwd, self.local_cwd)

    def label(self, path: Path) -> str:
        """The shortest clear name for a path."""
        return str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path)

    def save_blob(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()
        try:
            if not os.path.exists(f"{self.folder}/{name}"):
                write_atomically(self.file(name), data, sync=False)
        except OSError as error:
            raise StoreError(f"Cannot write in {self.folder}: {error.strerror}.") from error
        return name

    def blob(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def file(self, name: str) -> Path:
        """Where to write a file that belongs with the log."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / name

    def _create(self, records: list[Record]) -> None:
        # The log begins at the first prompt, so a thread that was only opened leaves nothing.
        journal = self._store.create(self.header)
        try:
            journal.append([to_line(record) for record in records])
        except StoreError:
            journal.close()
            self._store.delete(self.id)
            raise
        self._journal = journal

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _remember(self, record: Record) -> None:
        self.records.append(record)
        self._by_type[record.event.type].append(record.event)
        self.transcript.feed(record.event)
        if isinstance(record.event, PrefixReset) and record.event.back_to is not None:
            self._keep_what_stands()

    def _keep_what_stands(self) -> None:
        records = sorted([*self.records, *self._read_late], key=lambda record: record.seq)
        stands = standing(records)
        self._by_type.clear()
        for record in records:
            if record.seq in stands or record.event.lasting:
                self._by_type[record.event.type].append(record.event)

    def _announce(self, record: Record) -> None:
        # A listener may append too. The queue keeps every listener's view in the log's order.
        self._unannounced.append(record)
        if len(self._unannounced) == 1:
            while self._unannounced:
                self._ctx.emit(self._unannounced[0])
                self._ctx.emit(self._unannounced[0].event)
                self._unannounced.popleft()


def _as(kind: type[E], event: Event) -> E:
    try:
        return msgspec.convert(msgspec.to_builtins(event), kind)
    except msgspec.ValidationError as error:
        raise Failure(
            f"The `{kind.type}` events in this session's log do not fit `{kind.__name__}`: "
            f"{error}. Give a new field a default."
        ) from None


def not_in_subagents(apply: Apply[P]) -> Apply[P]:
    """Decorate the `apply` of a plugin that only the user's own session has."""

    @wraps(apply)
    def unless_subagent(ctx: Context, /, *settings: P.args, **more: P.kwargs) -> None:
        if not ctx.scope[Session].is_subagent:
            apply(ctx, *settings, **more)

    return unless_subagent


def _moved(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if old != new and path.is_relative_to(old) else path
