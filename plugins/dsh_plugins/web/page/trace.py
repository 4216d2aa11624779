"""A log as the Trajectory reads it: its events, and with each request what the model was sent.

A request is rebuilt by the same fold that built it, and checked against its logged hash. It is
given as a change to the one before, so the whole is no more than about twice the size of the log.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from msgspec import structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.patches import git_patch
from dsh_acp.seams import events
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Record
from dsh_acp.seams.messages import Image, Message, Prefix
from dsh_acp.seams.records import from_lines, to_line
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession, Store
from dsh_acp.seams.transcript import Transcript


class Trace:
    def __init__(self, store: Store, id: str) -> None:
        self.header = store.summary(id).header
        self.subagents: dict[str, bool] = {}
        """Their sessions, and whether each has ended."""
        self.mentioned: set[str] = set()
        """The subagents that have begun or ended since their logs were last read."""
        self._log, self._folder = store.follow(id), store.folder(self.header)
        self._transcript = Transcript()
        self._prefix: Prefix | None = None
        self._sent: list[Message] = []
        self._was_reset = False

    def news(self) -> list[Json]:
        lines: list[Json] = []
        for record in from_lines(self.header.id, next(self._log)):
            line = self._line(record)
            if not (lines and _join(lines[-1], line)):
                lines.append(line)
        return lines

    def _line(self, record: Record) -> Json:
        event, more = record.event, Json()
        if isinstance(event, events.RequestSent):
            more["verified"] = self._transcript.hash(event.model, event.thinking) == event.hash
        try:
            self._transcript.feed(event)
        except IndexError:
            raise Failure(f"A prompt is missing before line {record.seq + 2} of the log.") from None
        match event:
            case events.RequestSent():
                more |= self._request()
            case events.PrefixSet():
                event = events.PrefixSet(Prefix())  # the next request has it
            case events.PrefixReset():
                event, self._was_reset = structs.replace(event, prefix=None, messages=None), True
            case events.ToolCalled() | events.CommandChanged() if event.diffs:
                more = {"patch": git_patch(event.diffs)}
                event = structs.replace(event, diffs=())
            case events.SubagentChanged():
                self.subagents[event.session] = event.ended is not None
                self.mentioned.add(event.session)
        line = to_line(structs.replace(record, event=event))
        return line | {"data": line["data"] | more}

    def _request(self) -> Json:
        """How many of the last request's messages are kept, those added, and a new prefix."""
        messages, prefix, kept = self._transcript.messages, self._transcript.prefix, len(self._sent)
        if self._was_reset:
            pairs = zip(self._sent, messages, strict=False)
            kept = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        self._sent[kept:] = added = messages[kept:]
        change = {"kept": kept, "added": added, "images": dict(self._images(added))}
        if prefix is not self._prefix:
            change["prefix"] = prefix
        self._prefix, self._was_reset = prefix, False
        return change

    def _images(self, messages: Iterable[Message]) -> Iterator[tuple[str, str]]:
        for part in (part for message in messages for part in getattr(message, "content", ())):
            if isinstance(part, Image) and re.fullmatch(r"[0-9a-f]{64}", part.blob):
                with suppress(OSError):
                    yield part.blob, b64encode((self._folder / part.blob).read_bytes()).decode()


class Family:
    """A session and its subagents, at any depth."""

    def __init__(self, ctx: Context, id: str) -> None:
        self._store, self._id = ctx[Store], id
        ctx[Sessions].read(id)  # which makes the events of its plugins known
        self._traces: dict[str, Trace] = {}

    def news(self) -> list[Json]:
        """A batch for each log that has grown, a parent's before its children's."""
        batches: dict[str, Json] = {}
        self._read(self._id, batches)
        return [batch for batch in batches.values() if batch["lines"]]

    def _read(self, id: str, batches: dict[str, Json]) -> None:
        trace = self._traces[id] = self._traces.get(id) or Trace(self._store, id)
        lines: list[Json] = trace.news()
        batches[id] = {"header": trace.header, "lines": lines}
        running = (child for child, has_ended in trace.subagents.items() if not has_ended)
        children, trace.mentioned = sorted({*running, *trace.mentioned} - batches.keys()), set()
        for child in children:
            with suppress(NoSuchSession):  # a subagent may have no log yet, or no longer
                self._read(child, batches)
        if children:  # a follow-up that began meanwhile must be known before its lines are
            lines += trace.news()


def _join(last: Json, line: Json) -> bool:
    """Add a piece of a stream to the piece before it, if that is of the same stream."""
    is_piece = line["type"] in (events.Chunk.type, events.ToolOutput.type)
    if not is_piece or last["type"] != line["type"]:
        return False
    if any(last["data"].get(key) != line["data"].get(key) for key in ("thought", "id")):
        return False
    if len(last["data"]["text"]) > 10_000:  # each join copies the text
        return False
    last["data"]["text"] += line["data"]["text"]
    last["until"] = line["time"]
    return True
