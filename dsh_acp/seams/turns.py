"""The turns of a conversation, as `/rewind` and `/fork` count them.

A log is a line, and rewinds make a tree of it. The records that stand are the path from the last
one back to the start.
"""

from collections.abc import Sequence

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.seams import events
from dsh_acp.seams.events import Record
from dsh_acp.seams.messages import text_of


class TurnSpan(Struct, frozen=True):
    prompt: str
    start: int
    """The `seq` of its first record, which is its prompt unless that came in the turn before."""
    end: int
    """One past the `seq` of its last record."""


def standing(records: Sequence[Record]) -> set[int]:
    """The `seq` of each record that no rewind has taken back."""
    kept: set[int] = set()
    limit = None
    for record in reversed(records):
        if limit is None or record.seq < limit:
            kept.add(record.seq)
            if isinstance(record.event, events.PrefixReset):
                limit = record.event.back_to
    return kept


def accepted_prompts(records: Sequence[Record]) -> dict[int, events.Prompted]:
    """Each prompt that reached the model, by the `seq` of its `PromptAccepted`."""
    accepted: dict[int, events.Prompted] = {}
    waiting: list[events.Prompted] = []
    for record in records:
        match event := record.event:
            case events.Prompted():
                waiting.append(event)
            case events.PromptAccepted() if waiting:
                accepted[record.seq] = waiting.pop(0)
            case events.PromptDismissed():
                del waiting[:1]
    return accepted


def turns_in(records: Sequence[Record]) -> list[TurnSpan]:
    """The finished turns that stand, and that reached the model. A slash command alone is none.

    A turn that no prompt began, as after a job, counts as a part of the one before it.
    """
    turns: list[TurnSpan] = []
    start: int | None = None
    prompt: str | None = None
    prompts, unprompted = accepted_prompts(records), set[int | None]()
    for record in records:
        match record.event:
            case events.Prompted() | events.TurnStarted():
                start = record.seq if start is None else start
            case events.PromptAccepted() if accepted := prompts.get(record.seq):
                prompt = prompt or accepted.typed or text_of(accepted.content)
                unprompted.discard(start)
            case events.RequestSent() if prompt is None:
                prompt = ""
                unprompted.add(start)
            case events.Rewound():
                start = record.seq + 1  # a prompt may have joined the turn of the command
            case events.TurnEnded():
                if start is not None and prompt is not None:
                    turns.append(TurnSpan(prompt, start, record.seq + 1))
                start = prompt = None
    stands = standing(records)
    joined: list[TurnSpan] = []
    for turn in (turn for turn in turns if turn.end - 1 in stands):
        if joined and turn.start in unprompted:
            joined[-1] = TurnSpan(joined[-1].prompt, joined[-1].start, turn.end)
        else:
            joined.append(turn)
    return joined


def end_of_turn(turns: Sequence[TurnSpan], number: int) -> int:
    """The `seq` that follows a turn. Turn 0 ends where the first begins."""
    return turns[0].start if turns and number == 0 else turn_numbered(turns, number).end


def turn_numbered(turns: Sequence[TurnSpan], number: int) -> TurnSpan:
    if not 1 <= number <= len(turns):
        there = f"Choose from 1 to {len(turns)}." if turns else "None has finished yet."
        raise Failure(f"There is no turn {number}. {there}")
    return turns[number - 1]
