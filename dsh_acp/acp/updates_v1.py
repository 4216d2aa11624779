"""The log as an ACP v1 client sees it: a pure fold that serves a live turn and a reload alike."""

import signal
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from dsh_acp.acp.clients import Traits
from dsh_acp.acp.prompts import as_sent
from dsh_acp.seams import events, markdown
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Event
from dsh_acp.seams.messages import text_of

MAX_CARD_CHARACTERS = 10_000
MAX_PROGRESS_CHARACTERS = 2000


class Updates:
    def __init__(self, traits: Traits, blob: Callable[[str], bytes] | None = None) -> None:
        self._traits, self._blob = traits, blob
        self._cards: dict[str, events.ToolCalled] = {}
        self._progress: dict[str, str] = {}
        self._cost: float | None = None
        self._context: Json | None = None
        self._after_text = False

    def replay(self, history: Iterable[Event]) -> Iterator[Json]:
        """The updates for a whole log, with the user's side and with chunks joined."""
        for event in _with_chunks_joined(history):
            if isinstance(event, events.Prompted):
                for block in as_sent(event, self._blob):
                    yield {"sessionUpdate": "user_message_chunk", "content": block}
            yield from self.feed(event)

    def feed(self, logged: Event) -> Iterator[Json]:
        match event := logged.for_editor():
            case events.Chunk(text, thought):
                self._after_text = not thought
                yield _message(text, "agent_thought_chunk" if thought else "agent_message_chunk")
            case events.Notice(text):
                yield self._paragraph("\n".join(f"> {line}" for line in text.split("\n")))
            case events.Answered(text):
                yield self._paragraph(text)
            case events.RequestSent() if self._after_text:
                yield self._paragraph("")
            case events.TurnEnded("interrupted"):
                yield self._paragraph("> The agent was stopped before this turn ended.")
            case events.TurnEnded():
                self._after_text = False
            case events.ToolCalled():
                self._cards[event.id], self._after_text = event, False
                yield {"sessionUpdate": "tool_call", **self.card(event), **self._terminal(event)}
            case events.ToolStarted(id):
                yield _change(id, status="in_progress", **self._reopened(self._cards[id]))
            case events.ToolOutput(id, text) if id in self._cards:
                yield from self._output(self._cards[id], text)
            case events.ToolFinished(id) if id in self._cards:
                yield from self._result(self._cards.pop(id), event)
            case events.TodosWritten(todos):
                entries = [
                    {"content": todo.content, "status": todo.status, "priority": "medium"}
                    for todo in todos
                ]
                yield {"sessionUpdate": "plan", "entries": entries}
            case events.Usage():
                yield from self._usage(event)
            case events.Titled(title):
                yield {"sessionUpdate": "session_info_update", "title": title}

    def card(self, call: events.ToolCalled, note: str = "") -> Json:
        """The whole call, as it is first shown and as a permission request repeats it."""
        shift = self._traits.first_line - 1
        return {
            "toolCallId": call.id,
            "title": call.title,
            "kind": call.kind,
            "status": "pending",
            "content": _content(call, note),
            "locations": [
                {"path": place.path} | ({"line": place.line + shift} if place.line else {})
                for place in call.locations
            ],
            "rawInput": call.arguments,
        }

    def _has_terminal(self, call: events.ToolCalled) -> bool:
        return self._traits.terminal and call.workdir is not None

    def _terminal(self, call: events.ToolCalled) -> Json:
        if not self._has_terminal(call):
            return {}
        info = {"terminal_id": call.id, "cwd": call.workdir}
        return {**self._reopened(call), "_meta": {"terminal_info": info}}

    def _reopened(self, call: events.ToolCalled) -> Json:
        """The card's own content, to put back in place of what a permission request showed."""
        terminal = [{"type": "terminal", "terminalId": call.id}]
        return {"content": terminal} if self._has_terminal(call) else {}

    def _output(self, call: events.ToolCalled, text: str) -> Iterator[Json]:
        progress = self._progress.get(call.id, "") + text
        self._progress[call.id] = progress[-MAX_PROGRESS_CHARACTERS:]
        if self._has_terminal(call):
            output = {"terminal_id": call.id, "data": text}
            yield _change(call.id, _meta={"terminal_output": output})
        elif call.workdir is None and not self._traits.appends_content:
            yield _change(call.id, content=_content(call, self._steps_so_far(call)))

    def _steps_so_far(self, call: events.ToolCalled) -> str:
        """A command's output is its result. Any other call's is progress, shown above that."""
        progress = self._progress.get(call.id) if call.workdir is None else None
        return markdown.block(progress) if progress else ""

    def _result(self, call: events.ToolCalled, result: events.ToolFinished) -> Iterator[Json]:
        status, text = "failed" if result.failed else "completed", text_of(result.content)
        if not self._has_terminal(call):
            said = "" if call.diffs and not result.failed else markdown.block(_capped(text))
            content = _content(call, self._steps_so_far(call), said, result.note)
            yield _change(call.id, status=status, content=content)
        else:
            if result.exit_code is None:  # refused or stopped, which the last line explains
                last = text.rpartition("\n")[2] if call.id in self._progress else text
                yield from self._output(call, f"{last}\n")
            ending = {"terminal_id": call.id, **_exit_status(result)}
            yield _change(call.id, status=status, _meta={"terminal_exit": ending})
        self._progress.pop(call.id, None)

    def _usage(self, usage: events.Usage) -> Iterator[Json]:
        if usage.cost is not None:
            self._cost = (self._cost or 0) + usage.cost
        if not usage.aside:
            used = usage.input + usage.output
            self._context = {"used": used, "size": usage.window} if usage.window else None
        if self._context:
            cost = {} if self._cost is None else {"cost": {"amount": self._cost, "currency": "USD"}}
            yield {"sessionUpdate": "usage_update", **self._context, **cost}

    def _paragraph(self, text: str) -> Json:
        """v1 joins all the agent's text into one message, so ours sets itself apart."""
        gap, self._after_text = "\n\n" * self._after_text, False
        return _message(gap + (text and f"{text}\n\n"))


def _with_chunks_joined(history: Iterable[Event]) -> Iterator[Event]:
    for thought, group in groupby(
        history, lambda e: e.thought if type(e) is events.Chunk else None
    ):
        run = list(group)
        if thought is None:
            yield from run
        else:
            yield events.Chunk("".join(e.text for e in run if isinstance(e, events.Chunk)), thought)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _message(text: str, kind: str = "agent_message_chunk") -> Json:
    return {"sessionUpdate": kind, "content": _text(text)}


def _change(id: str, **fields: object) -> Json:
    return {"sessionUpdate": "tool_call_update", "toolCallId": id, **fields}


def _content(call: events.ToolCalled, *texts: str) -> list[Json]:
    """Diffs come first, which is the only place where CodeCompanion looks for one."""
    diffs: list[Json] = [
        {"type": "diff", "path": diff.path, "newText": diff.new}
        | ({} if diff.old is None else {"oldText": diff.old})
        for diff in call.diffs
    ]
    return diffs + [{"type": "content", "content": _text(t)} for t in (call.detail, *texts) if t]


def _capped(text: str) -> str:
    half = MAX_CARD_CHARACTERS // 2
    return text if len(text) <= MAX_CARD_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"


def _exit_status(result: events.ToolFinished) -> Json:
    code = int(result.failed) if result.exit_code is None else result.exit_code
    return {"exit_code": code} if code >= 0 else {"signal": signal.strsignal(-code) or str(-code)}
