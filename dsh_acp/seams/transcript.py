"""The log as the model sees it: a pure fold, fed one event at a time.

The rules it keeps:
- Between two `prefix/reset`s, messages are only appended.
- A reply's calls are followed by all their results, in the order of the calls. Input that arrives
  meanwhile waits in the inbox.
"""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator

from dsh_acp.kernel import Failure
from dsh_acp.lib.secrets.events import masked
from dsh_acp.seams import events
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Event
from dsh_acp.seams.messages import (
    Message,
    Prefix,
    ReplyForm,
    Request,
    Text,
    ToolMessage,
    UserMessage,
)

_UNFINISHED = {
    True: "Stopped while it ran. It may have taken effect, in part or in full.",
    False: "Stopped before it ran.",
}


class Transcript:
    def __init__(self, history: Iterable[Event] = ()) -> None:
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []
        self.prompts: deque[events.Prompted] = deque()
        """Prompts that are neither accepted nor dismissed yet."""
        self.inbox: list[UserMessage] = []
        """Input that the next request will add to the messages."""
        self.awaits_reply = False
        self.in_turn = False
        self._results: dict[str, ToolMessage | None] = {}
        self._open_calls: dict[str, bool] = {}  # whether each has started to run
        self._told: dict[str, UserMessage] = {}
        self._form: ReplyForm | None = None
        self._stale = 0
        self._hash, self._hashed = b"", 0
        for event in history:
            self.feed(event)

    def feed(self, event: Event) -> None:
        match event:
            case events.Chunk() | events.ToolOutput():
                pass
            case events.Prompted():
                self.prompts.append(event)
            case events.PromptAccepted(content):
                prompt = self.prompts.popleft()
                self.inbox.append(UserMessage(content or prompt.content))
                self.awaits_reply = True
            case events.PromptDismissed():
                self.prompts.popleft()
            case events.Reminder():
                self._told[event.source] = _as_message(event)
                self.inbox.append(self._told[event.source])
                self.awaits_reply |= event.wakes
            case events.FormSet(form):
                self._form = form
            case events.RequestSent():
                self.messages += self._ordered_inbox()
                self.inbox, self._form = [], None
                self.awaits_reply = False
            case events.Retried():
                self.awaits_reply = True
            case events.Replied(message):
                self.messages.append(message)
                self._results = dict.fromkeys(call.id for call in message.calls)
                self._open_calls |= dict.fromkeys(self._results, False)
            case events.ToolCalled() | events.ToolStarted():
                self._open_calls[event.id] = isinstance(event, events.ToolStarted)
            case events.ToolFinished():
                self._finish(event)
            case events.PrefixSet(prefix):
                self.prefix = prefix
            case events.PrefixReset():
                self._reset(event)
            case events.TurnStarted():
                self.in_turn = True
            case events.TurnEnded():
                self.in_turn = self.awaits_reply = False
                self._form = None
            case _ if reminder := event.for_model():
                self.feed(reminder)

    def request(self, model: str, thinking: str = "") -> Request:
        """What the model would be sent now."""
        messages = (*self.messages, *self._ordered_inbox())
        return Request(model, self.prefix or Prefix(), messages, thinking, self._stale, self._form)

    def hash(self, model: str, thinking: str = "") -> str:
        """The hash of `request`. It is a running one, so only new messages cost time."""
        self._hash = self._hash or _chain(b"", [self.prefix])
        self._hash = _chain(self._hash, self.messages[self._hashed :])
        self._hashed = len(self.messages)
        form = [self._form] if self._form else []
        return _chain(self._hash, [*self._ordered_inbox(), model, thinking, *form]).hex()

    def aside(self, request: Request) -> events.AsideSent:
        """The event from which `request_of` gives a request outside the conversation again."""
        own, shared = self.request(request.model), 0
        for ours, theirs in zip(own.messages, request.messages, strict=False):
            if ours != theirs:
                break
            shared += 1
        return events.AsideSent(
            request.model,
            _chain(b"", [request]).hex(),
            None if request.prefix == own.prefix else request.prefix,
            shared,
            request.messages[shared:],
            request.thinking,
            request.stale,
            request.form,
        )

    def request_of(self, aside: events.AsideSent) -> Request:
        own = self.request(aside.model)
        prefix, messages = aside.prefix or own.prefix, own.messages[: aside.shared] + aside.messages
        return Request(aside.model, prefix, messages, aside.thinking, aside.stale, aside.form)

    def has_told(self, reminder: events.Reminder) -> bool:
        """Whether this is the last thing that its source said, and the model still sees it."""
        return self._told.get(reminder.source) == _as_message(masked(reminder))

    def closing(self, end: events.TurnEnded) -> Iterator[Event]:
        """The events that end the turn, with a result for every call that has none."""
        yield from filter(None, map(self.stopping, reversed(list(self._open_calls))))
        yield end

    def stopping(self, call_id: str) -> events.ToolFinished | None:
        """The result for a call that is stopped, unless it has one."""
        if call_id not in self._open_calls:
            return None
        text = Text(_UNFINISHED[self._open_calls[call_id]])
        return events.ToolFinished(call_id, (text,), failed=True, stopped=True)

    def _ordered_inbox(self) -> list[UserMessage]:
        # The user has the last word.
        return sorted(self.inbox, key=lambda message: not message.source)

    def _finish(self, result: events.ToolFinished) -> None:
        self._open_calls.pop(result.id, None)
        if result.id not in self._results:
            return  # a call inside another one, or a command's own
        self._results[result.id] = ToolMessage(result.id, result.content, result.failed)
        if None not in self._results.values():
            self.messages += filter(None, self._results.values())
            self._results = {}
            self.awaits_reply = True

    def _reset(self, reset: events.PrefixReset) -> None:
        self.prefix = reset.prefix or self.prefix
        before = self.messages
        if reset.back_to is not None:
            self.inbox, self.awaits_reply = [], False
        if reset.messages is not None:
            self.messages = list(reset.messages)
            kept = (*self.messages, *self.inbox)
            self._told = {m.source: m for m in kept if isinstance(m, UserMessage)}
        # Cutting off the end leaves the signatures before it valid, and the provider's cache warm.
        only_cut = reset.back_to is not None and self.messages == before[: len(self.messages)]
        self._stale = min(self._stale, len(self.messages)) if only_cut else len(self.messages)
        self._hash, self._hashed = b"", 0


def verify(records: Iterable[events.Record]) -> int:
    """Rebuild every request, and check it against its recorded hash. Gives how many there are."""
    transcript, requests, steps = Transcript(), 0, 0
    for record in records:
        event, line = record.event, f"line {record.seq + 2} of the log"
        steps += isinstance(event, events.StepStarted)
        if isinstance(event, events.RequestSent):
            requests += 1
            if transcript.hash(event.model, event.thinking) != event.hash:
                raise Failure(f"Mismatch at step {steps} ({line}): another request was sent.")
        if isinstance(event, events.AsideSent):
            requests += 1
            if _chain(b"", [transcript.request_of(event)]).hex() != event.hash:
                raise Failure(f"Mismatch after step {steps} ({line}): another request was sent.")
        try:
            transcript.feed(event)
        except IndexError:
            raise Failure(f"Mismatch at step {steps + 1} ({line}): a prompt is missing.") from None
    return requests


def _as_message(reminder: events.Reminder) -> UserMessage:
    text = f"<system-reminder>\n{reminder.text}\n</system-reminder>"
    return UserMessage((Text(text),), reminder.source)


def _chain(digest: bytes, values: Iterable[object]) -> bytes:
    for value in values:
        digest = hashlib.sha256(digest + encode(value)).digest()
    return digest
