"""The log in the words of version 1, where text cannot be taken back."""

import signal
from collections.abc import Iterable, Iterator

from dsh_acp.acp import view
from dsh_acp.acp.prompts import as_sent
from dsh_acp.acp.view import Card, View, card_change
from dsh_acp.seams import events
from dsh_acp.seams.data import Json


class ViewV1(View):
    _after_text = False

    def whole_card(self, call: events.ToolCalled, note: str = "") -> Json:
        """The call as it is first shown, and as a permission request repeats it."""
        return {
            "toolCallId": call.id,
            "title": call.title,
            "kind": call.kind,
            "status": "pending",
            "content": _content(Card(call), [note]),
            "locations": view.locations(call, self._traits.first_line),
            "rawInput": call.arguments,
        }

    def _chunk(self, text: str, thought: bool) -> Json:
        self._after_text = not thought
        return _message(text, "agent_thought_chunk" if thought else "agent_message_chunk")

    def _other(self, event: events.Event, seq: int, live: bool) -> Iterator[Json]:
        match event:
            case events.Prompted() if not live:
                for block in as_sent(event, self._blob):
                    yield {"sessionUpdate": "user_message_chunk", "content": block}
            case events.Notice(text) | events.Compacting("completed", text):
                yield self._paragraph(view.quoted(text))
            case events.Answered(text):
                yield self._paragraph(text)
            case events.RequestSent() if self._after_text:
                yield self._paragraph("")
            case events.TurnEnded("interrupted"):
                yield self._paragraph(f"> {view.INTERRUPTED}")
            case events.TurnEnded():
                self._after_text = False
            case events.TodosWritten(todos):
                yield {"sessionUpdate": "plan", "entries": view.plan_entries(todos)}
            case events.OptionSet("mode", mode) if live:
                yield {"sessionUpdate": "current_mode_update", "currentModeId": mode}

    def _called(self, card: Card) -> Iterator[Json]:
        self._after_text = False
        update = {"sessionUpdate": "tool_call", **self.whole_card(card.call), **self._own(card)}
        if self._has_terminal(card):
            info = {"terminal_id": card.call.id, "cwd": card.call.workdir}
            update["_meta"] = {"terminal_info": info}
        yield update

    def _started(self, card: Card) -> Iterator[Json]:
        yield card_change(card.call.id, status="in_progress", **self._own(card))

    def _output(self, card: Card, text: str) -> Iterator[Json]:
        id = card.call.id
        if self._has_terminal(card):
            yield card_change(id, _meta={"terminal_output": {"terminal_id": id, "data": text}})
        elif card.call.workdir is None and not self._traits.appends_content:
            yield card_change(id, content=_content(card, card.texts()))

    def _finished(self, card: Card, result: events.ToolFinished) -> Iterator[Json]:
        id, status = card.call.id, "failed" if result.failed else "completed"
        if card.is_rejected:  # the protocol has no such status, and a folded card shows no text
            yield card_change(id, title=f"Rejected: {card.call.title}")
        if not self._has_terminal(card):
            yield card_change(id, status=status, content=_content(card, card.texts(result)))
            return
        if words := card.last_words(result):
            yield from self._output(card, words)
        ending = {"terminal_id": id, **_exit_status(result)}
        yield card_change(id, status=status, _meta={"terminal_exit": ending})

    def _has_terminal(self, card: Card) -> bool:
        return self._traits.terminal and card.call.workdir is not None

    def _own(self, card: Card) -> Json:
        """The card's own content, to put back in place of what a permission request showed."""
        terminal = [{"type": "terminal", "terminalId": card.call.id}]
        return {"content": terminal} if self._has_terminal(card) else {}

    def _paragraph(self, text: str) -> Json:
        """v1 joins all the agent's text into one message, so ours sets itself apart."""
        gap = "\n\n" if self._after_text else ""
        self._after_text = False
        return _message(gap + (text and f"{text}\n\n"))


def _message(text: str, kind: str = "agent_message_chunk") -> Json:
    return {"sessionUpdate": kind, "content": view.text_block(text)}


def _content(card: Card, texts: Iterable[str]) -> list[Json]:
    diffs: list[Json] = [
        {"type": "diff", "path": diff.path, "newText": diff.new}
        | ({} if diff.old is None else {"oldText": diff.old})
        for diff in card.call.diffs
    ]
    return view.card_content(card, diffs, texts)


def _exit_status(result: events.ToolFinished) -> Json:
    code = int(result.failed) if result.exit_code is None else result.exit_code
    return {"exit_code": code} if code >= 0 else {"signal": signal.strsignal(-code) or str(-code)}
