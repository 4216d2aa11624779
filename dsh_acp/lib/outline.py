"""A log as a reader wants it: what was said and done, in order. Each format draws these entries."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from dsh_acp.seams import events
from dsh_acp.seams.events import Record
from dsh_acp.seams.messages import Part, Text
from dsh_acp.seams.turns import standing, turns_in


class Entry(Struct, frozen=True):
    kind: Literal["heading", "user", "agent", "call", "notice"]
    text: str
    call: events.ToolCalled | None = None
    result: events.ToolFinished | None = None


def title_of(records: Sequence[Record]) -> str:
    titles = [record.event.title for record in records if type(record.event) is events.Titled]
    return titles[-1] if titles else "Untitled"


def plain(parts: Sequence[Part]) -> str:
    return "\n".join(part.text if isinstance(part, Text) else "(an image)" for part in parts)


def outline(records: Sequence[Record]) -> Iterator[Entry]:
    numbers = {turn.start: n for n, turn in enumerate(turns_in(records), start=1)}
    stands = standing(records)
    results = {r.event.id: r.event for r in records if isinstance(r.event, events.ToolFinished)}
    for record in records:
        if record.seq in numbers:
            yield Entry("heading", f"Turn {numbers[record.seq]}")
        match event := record.event.for_editor():
            case events.Prompted():
                if record.seq not in stands and not event.typed.startswith("/"):
                    yield Entry("heading", "Rewound")
                yield Entry("user", event.typed or plain(event.content))
            case events.Replied(message) if message.text:
                yield Entry("agent", message.text)
            case events.Answered(text):
                yield Entry("agent", text)
            case events.ToolCalled():
                yield Entry("call", event.title, event, results.get(event.id))
            case events.Notice(text) | events.Footnote(text):
                yield Entry("notice", text)
            case events.TurnEnded(reason, error) if reason != "end_turn":
                yield Entry("notice", f"The turn ended early ({reason}). {error}".strip())
