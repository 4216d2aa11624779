"""Making a history smaller: first without its old tool output, and else as a summary.

The rules it keeps:
- A call and its result stay or go together.
- The user's words and pinned results stay word for word, as long as they fit half of the room.
- The result is smaller, or there is an error.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.messages import AssistantMessage, Message, Text, ToolMessage, UserMessage
from dsh_acp.seams.session import Session
from dsh_plugins.llm.compaction.pins import Pins
from dsh_plugins.llm.compaction.summary import SOURCE, as_message, clip, summarise
from dsh_plugins.llm.compaction.token_estimate import IMAGE_TOKENS, size

MIN_ROOM = 400
MAX_RECENT = 20_000
SMALL_OUTPUT = 60

_DROPPED = (Text("[Old output, dropped to save room. Make the call again if you need it.]"),)


class Shrunk(Struct, frozen=True):
    messages: tuple[Message, ...]
    how: str
    summary: str = ""


async def shrink(ctx: Context, room: int, focus: str | None) -> Shrunk:
    """A history that leaves part of `room` free, in estimated tokens."""
    session = ctx[Session]
    messages, pins = list(session.transcript.messages), Pins(session)
    if room < MIN_ROOM:
        raise Failure(
            "The system prompt and the tools leave no room in this model's context window. "
            "Pick a model with a larger one, or a smaller preset. On a local server, load the "
            "model with a context length of 16,384 or more, and send `/retry`."
        )
    start, recent = len(messages), list[Message]()
    if focus is None:
        start = _recent_start(messages, min(room // 4, MAX_RECENT))
        pruned = (*(_without_output(m, pins) for m in messages[:start]), *messages[start:])
        if size(pruned) <= min(room * 0.6, size(messages) - 1):
            return Shrunk(pruned, "dropped old tool output")
        budget = room * 2 // 3 - min(size(pins.verbatim(messages[:start])), room // 2)
        recent = _fitted_steps(messages[start:], pins, budget)
        if size(recent) > budget:  # the model's own last message is too long to keep
            start, recent = len(messages), []
    old, how = messages[:start], []
    verbatim = pins.verbatim(old)
    kept, summary = _fitted_words(verbatim, room // 2), ""
    if kept != verbatim:
        how.append("cut your earlier messages, plans and skills, which filled over half the room")
    if recent != messages[start:]:
        how.append("cut the middle out of the latest messages, which did not fit")
    if any(isinstance(message, AssistantMessage) or _is_summary(message) for message in old):
        left = room * 9 // 10 - size(kept) - size(recent)
        summary = await summarise(ctx, old, room, left, focus or "")
        kept = [*kept, as_message(session, summary, room)]
        how.insert(0, "summarised the earlier conversation")
    elif focus is not None:
        raise Failure("There is nothing to compact yet.")
    if size([*kept, *recent]) >= size(messages):
        raise Failure("The conversation cannot be made any smaller.")
    return Shrunk((*kept, *recent), " and ".join(how) or "dropped old reminders", summary)


def _is_summary(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.source == SOURCE


def _recent_start(messages: Sequence[Message], budget: int) -> int:
    """Where the latest whole steps that fit begin. The last one counts even if it does not fit."""
    start = len(messages)
    for index in reversed(range(len(messages))):
        budget -= size([messages[index]])
        if budget < 0 and not all(map(_is_reminder, messages[start:])):
            break
        if not isinstance(messages[index], ToolMessage):
            start = index
    return start


def _is_reminder(message: Message) -> bool:
    return isinstance(message, UserMessage) and bool(message.source)


def _without_output(message: Message, pins: Pins) -> Message:
    if not isinstance(message, ToolMessage) or pins.is_report(message):
        return message
    shorter = structs.replace(message, content=pins.of(message) or _DROPPED)
    return shorter if size([message]) > max(SMALL_OUTPUT, size([shorter])) else message


def _fitted_steps(steps: Sequence[Message], pins: Pins, budget: int) -> list[Message]:
    """The latest steps within the budget. Plain output is cut before what must stay is."""

    def is_plain(message: Message) -> bool:
        return isinstance(message, ToolMessage) and not pins.of(message)

    return _fitted(_fitted(steps, budget, is_plain), budget)


def _fitted_words(verbatim: Sequence[Message], budget: int) -> list[Message]:
    """The longest are cut first. If that is not enough, the oldest after the first one go."""
    fitted = _fitted(verbatim, budget)
    excess, start = size(fitted) - budget, 1
    while excess > 0 and start < len(fitted):
        excess -= size([fitted[start]])
        start += 1
    return [*fitted[:1], *fitted[start:]]


def _fitted(
    messages: Sequence[Message], budget: int, may_cut: Callable[[Message], bool] = lambda _: True
) -> list[Message]:
    """The longest messages are cut, all to one length, until together they fit."""
    fitted, each = list(messages), budget
    while size(fitted) > budget and each > SMALL_OUTPUT:
        each = each * 4 // 5
        fitted = [_clipped(m, each) if may_cut(m) else m for m in messages]
    return fitted


def _clipped(message: Message, tokens: int) -> Message:
    if isinstance(message, AssistantMessage) or size([message]) <= tokens:
        return message
    each = tokens // len(message.content)
    content = (
        Text(clip(part.text, each))
        if isinstance(part, Text)
        else (part if each >= IMAGE_TOKENS else Text("[An image, dropped to save room.]"))
        for part in message.content
    )
    return structs.replace(message, content=tuple(content))
