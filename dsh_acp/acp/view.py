"""The log as a client sees it: a pure fold that serves a live turn and a reload alike.

What is here holds in every version of the protocol. Each version adds its own words.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import structs

from dsh_acp.acp.clients import Traits
from dsh_acp.acp.prompts import as_sent
from dsh_acp.lib.peer import INTERNAL_ERROR
from dsh_acp.seams import events, markdown
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.jobs import JobEnded, JobStarted
from dsh_acp.seams.messages import Text, text_of

if TYPE_CHECKING:
    from dsh_acp.acp import messages
    from dsh_acp.acp.messages import shared

MAX_CARD_CHARACTERS = 10_000
MAX_PROGRESS_CHARACTERS = 2000
FOOTNOTE = "dsh-acp/footnote"
"""The key in an update's `_meta` that marks the program's own line."""
REJECTED = "Rejected."
STOPPED = "Stopped."
INTERRUPTED = "The agent was stopped before this turn ended."


class Card:
    """A call that is under way."""

    def __init__(self, call: events.ToolCalled) -> None:
        self.call = call
        self.output = ""
        """Only its end."""
        self.sessions: list[str] = []
        """Those of the subagents that it has started."""
        self.changed: events.CommandChanged | None = None
        self.is_rejected = self.has_started = False
        self.job: int | None = None
        """The job that it started, until whose end it is under way."""

    def texts(self, result: events.ToolFinished | None = None) -> list[str]:
        """The Markdown for a card with no terminal."""
        if self.is_rejected:  # its result is worded for the model
            return [REJECTED]
        # A command's output is its result. Any other call's is progress, shown above that.
        texts = [markdown.block(self.output)] if self.output and self.call.workdir is None else []
        is_edit = self.call.diffs and self.call.workdir is None
        if result and result.content and (result.failed or not is_edit):
            texts.append(markdown.block(_capped(text_of(result.content))))
        return [*texts, result.note] if result else texts

    def closing_message(self, result: events.ToolFinished) -> str:
        """The last line of a terminal card whose command was refused or stopped, or else ""."""
        if self.is_rejected:
            return f"{REJECTED}\n"
        if result.exit_code is not None:
            return ""
        said = text_of(result.content)
        return (said.rpartition("\n")[2] if self.output else said) + "\n"


class View(ABC):
    def __init__(
        self, traits: Traits, blob: Callable[[str], bytes] | None = None, parent: str | None = None
    ) -> None:
        self._traits, self._blob = traits, blob
        self._parent = parent
        """The session that this one is a subagent of."""
        self._cards: dict[str, Card] = {}
        self._jobs: dict[int, Card] = {}
        """The cards of the jobs that go on after their calls."""
        self._compaction: str | None = None
        self._cost: float | None = 0
        """None once a request has no price, since a part must not pass for the total."""
        self._context: events.Usage | None = None
        """The latest request of the conversation itself."""

    def feed(self, record: Record, *, live: bool) -> Iterator[messages.Update]:
        event = record.event.for_editor()
        match event:
            case events.Chunk(text, thought):
                if not live:
                    yield from self._before_replayed_chunk(thought)
                yield self._chunk(text, thought)
            case events.Prompted() if self._parent and self._traits.subagents:
                yield {
                    "sessionUpdate": "session_message",
                    "messageId": f"session_message-{record.seq}",
                    "senderSessionId": self._parent,
                    "content": list(as_sent(event, self._blob)),
                }
            case events.ToolCalled():
                self._cards[event.id] = Card(event)
                yield from self._called(self._cards[event.id])
            case events.UserAnswered(id, "reject_once") if id in self._cards:
                self._cards[id].is_rejected = True
            case events.ToolStarted(id) if id in self._cards:
                self._cards[id].has_started = True
                yield from self._started(self._cards[id])
            case events.UserAsked(id, answered) if id in self._cards:
                yield from self._asked(self._cards[id], answered)
            case events.ToolOutput(id) if id in self._cards:
                yield from self._add_output(self._cards[id], event)
            case events.CommandChanged(id) if id in self._cards:
                self._cards[id].changed = event
            case JobStarted(id, call=call) if call in self._cards:
                self._cards[call].job, self._jobs[id] = id, self._cards[call]
            case events.ToolFinished(id) if id in self._cards:
                yield from self._call_ended(self._cards.pop(id), event)
            case JobEnded(id) if id in self._jobs:
                yield from self._job_ended(self._jobs.pop(id), event)
            case events.Footnote(text):
                yield self._footnote(text, record.seq)
            case events.SubagentChanged() if self._traits.subagents:
                yield from self._subagent(event)
            case events.Usage():
                yield from self._usage(event)
            case events.Titled(title):
                yield {"sessionUpdate": "session_info_update", "title": title}
            case Event():
                yield from self._other(event, record.seq, live)

    def end_of_replay(self) -> Iterable[messages.Update]:
        return ()

    def _before_replayed_chunk(self, thought: bool) -> Iterable[messages.Update]:
        return ()

    @abstractmethod
    def _chunk(self, text: str, thought: bool) -> messages.Update: ...

    @abstractmethod
    def _footnote(self, text: str, seq: int) -> messages.Update: ...

    @abstractmethod
    def _called(self, card: Card) -> Iterator[messages.Update]: ...

    @abstractmethod
    def _started(self, card: Card) -> Iterator[messages.Update]: ...

    @abstractmethod
    def _asked(self, card: Card, answered: bool) -> Iterator[messages.Update]:
        """A call that has started waits while its question is open."""

    @abstractmethod
    def _output(self, card: Card, output: events.ToolOutput) -> Iterator[messages.Update]: ...

    @abstractmethod
    def _finished(self, card: Card, result: events.ToolFinished) -> Iterator[messages.Update]: ...

    @abstractmethod
    def _other(self, event: Event, seq: int, live: bool) -> Iterator[messages.Update]: ...

    def _add_output(self, card: Card, output: events.ToolOutput) -> Iterator[messages.Update]:
        card.output = (card.output + output.text)[-MAX_PROGRESS_CHARACTERS:]
        yield from self._output(card, output)

    def _call_ended(self, card: Card, result: events.ToolFinished) -> Iterator[messages.Update]:
        if card.job is None:
            if result.stopped:  # its result is worded for the model
                result = structs.replace(result, content=(Text(STOPPED),))
            yield from self._finished_with_changes(card, result)
        elif card.job in self._jobs:  # its card ends with the job
            running = f"Running as job {card.job}.\n"
            yield from self._add_output(card, events.ToolOutput(card.call.id, running))

    def _job_ended(self, card: Card, end: JobEnded) -> Iterator[messages.Update]:
        id, output = card.call.id, end.output and f"{end.output.rstrip()}\n"
        if output:
            yield from self._add_output(card, events.ToolOutput(id, output))
        failed, stopped = end.state != "completed", end.state == "stopped"
        content = (Text(output + end.status),)
        result = events.ToolFinished(id, content, failed, end.exit_code, stopped=stopped)
        yield from self._finished_with_changes(card, result)

    def _finished_with_changes(
        self, card: Card, result: events.ToolFinished
    ) -> Iterator[messages.Update]:
        changed = card.changed
        if changed is None:
            yield from self._finished(card, result)
        elif self._traits.diffs_apart or self._traits.terminal:
            yield from self._finished(card, structs.replace(result, note=""))
            for call in _cards_for(changed, result.note):
                yield from self._called(Card(call))
                yield from self._finished(Card(call), events.ToolFinished(call.id, ()))
        else:
            card.call = structs.replace(card.call, diffs=changed.diffs)
            notes = []
            if changed.folded:
                notes += [f"{_heading(changed)}:", changed.folded]
            if result.note:
                notes.append(result.note)
            note = "\n\n".join(notes)
            yield from self._finished(card, structs.replace(result, note=note))

    def _subagent(self, child: events.SubagentChanged) -> Iterator[messages.Update]:
        yield subagent_update(child)
        card = self._cards.get(child.call_id)
        if card and not child.ended:
            card.sessions.append(child.session)
            yield from self._output(card, events.ToolOutput(card.call.id, ""))

    def _compacting(self, event: events.Compacting, seq: int) -> shared.CompactionUpdate:
        id = self._compaction or f"compaction-{seq}"
        self._compaction = id if event.status == "in_progress" else None
        update: shared.CompactionUpdate = {
            "sessionUpdate": "compaction_update",
            "compactionId": id,
            "status": event.status,
        }
        if event.status == "completed":
            update["summary"] = [text_block(f"{event.text}\n\n{event.summary}".strip())]
        elif event.status == "failed":
            update["error"] = event.text
        return update

    def _usage(self, usage: events.Usage) -> Iterator[messages.Update]:
        if usage.cost is None or self._cost is None:
            self._cost = None
        else:
            self._cost += usage.cost
        if not usage.aside:
            self._context = usage
        if self._context and self._context.window:
            update: shared.UsageUpdate = {
                "sessionUpdate": "usage_update",
                "used": self._context.input + self._context.output,
                "size": self._context.window,
            }
            if self._cost is not None:
                update["cost"] = {"amount": self._cost, "currency": "USD"}
            yield update


def _cards_for(changed: events.CommandChanged, note: str) -> Iterator[events.ToolCalled]:
    """A card for each diff, since Zed does not name a diff's file, or else one that is folded."""
    if changed.folded:
        id = f"{changed.id}-changes"
        yield events.ToolCalled(id, "changes", _heading(changed), detail=changed.folded)
        if note:  # it may list errors, so it must not be folded away with the rest
            title = note.partition("\n")[0].removesuffix(":")
            yield events.ToolCalled(f"{changed.id}-note", "changes", title, detail=note)
    for number, (name, diff) in enumerate(zip(changed.names, changed.diffs, strict=True), start=1):
        verb = "Deleted" if diff.deleted else "Created" if diff.old is None else "Changed"
        yield events.ToolCalled(
            f"{changed.id}-change-{number}",
            "changes",
            f"{verb} while it ran: {name}",
            "delete" if diff.deleted else "edit",
            locations=() if diff.deleted else (events.Location(diff.path),),
            diffs=(diff,),
            detail=note if number == len(changed.diffs) else "",
        )


def _heading(changed: events.CommandChanged) -> str:
    files = "1 file" if changed.files == 1 else f"{changed.files:,} files"
    return f"{files} changed while it ran"


def notice_of(event: events.Notice) -> shared.Notice:
    title, _, rest = event.text.strip().partition("\n")
    notice: shared.Notice = {"sessionUpdate": "notice", "severity": event.severity, "title": title}
    if rest:
        notice["description"] = rest
    return notice


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.split("\n"))


def with_chunks_joined(records: Iterable[Record]) -> Iterator[Record]:
    def is_thought(record: Record) -> bool | None:
        """Whether a chunk is a thought. None for any other record."""
        return record.event.thought if type(record.event) is events.Chunk else None

    for thought, run in groupby(records, is_thought):
        if thought is None:
            yield from run
        else:
            chunks = list(run)
            text = "".join(r.event.text for r in chunks if isinstance(r.event, events.Chunk))
            yield Record(chunks[0].seq, chunks[0].time, events.Chunk(text, thought))


def subagent_update(child: events.SubagentChanged) -> shared.SubagentUpdate:
    return {
        "sessionUpdate": "subagent_update",
        "sessionId": child.session,
        "title": child.title,
        "state": idle(child.ended) if child.ended else {"state": "running"},
        "capabilities": {} if child.ended else {"cancel": {}},
    }


def idle(ending: events.Ending, error: str = "") -> shared.State:
    if ending == "interrupted":
        return idle("error", INTERRUPTED)
    state: shared.State = {"state": "idle", "stopReason": ending}
    if ending == "error" and error:
        state["error"] = {"code": INTERNAL_ERROR, "message": error}
    return state


def text_block(text: str) -> shared.TextBlock:
    return {"type": "text", "text": text}


def terminal_content(card: Card) -> shared.TerminalContent:
    return {"type": "terminal", "terminalId": card.call.id}


def card_content(
    card: Card, texts: Iterable[str]
) -> Iterator[shared.TextContent | shared.SessionContent]:
    """What follows the diffs. CodeCompanion looks for a diff in the first place only."""
    for text in (card.call.detail, *texts):
        if text:
            yield {"type": "content", "content": text_block(text)}
    for id in card.sessions:
        yield {"type": "session", "sessionId": id}


def locations(call: events.ToolCalled, first_line: int = 1) -> list[shared.Location]:
    places: list[shared.Location] = []
    for place in call.locations:
        if place.line:
            places.append({"path": place.path, "line": place.line - 1 + first_line})
        else:
            places.append({"path": place.path})
    return places


def plan_entries(todos: Iterable[events.Todo]) -> list[shared.PlanEntry]:
    return [
        {"content": todo.content, "status": todo.status, "priority": "medium"} for todo in todos
    ]


def _capped(text: str) -> str:
    half = MAX_CARD_CHARACTERS // 2
    return text if len(text) <= MAX_CARD_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"
