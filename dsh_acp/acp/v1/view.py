"""The log in the words of version 1, where text cannot be taken back."""

from __future__ import annotations

import signal
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Unpack

from dsh_acp.acp import view
from dsh_acp.acp.prompts import as_sent
from dsh_acp.acp.view import Card, View
from dsh_acp.seams import events

if TYPE_CHECKING:
    from dsh_acp.acp.messages import v1


class ViewV1(View):
    _after_text = False

    def whole_card(self, call: events.ToolCalled, note: str = "") -> v1.ToolCall:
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

    def _chunk(self, text: str, thought: bool) -> v1.Chunk:
        self._after_text = not thought
        return {
            "sessionUpdate": "agent_thought_chunk" if thought else "agent_message_chunk",
            "content": view.text_block(text),
        }

    def _footnote(self, text: str, seq: int) -> v1.Chunk:
        paragraph = self._paragraph(view.quoted(text))
        paragraph["_meta"] = {view.FOOTNOTE: True}
        return paragraph

    def _other(self, event: events.Event, seq: int, live: bool) -> Iterator[v1.Update]:
        match event:
            case events.Prompted() if not live:
                for block in as_sent(event, self._blob):
                    yield {"sessionUpdate": "user_message_chunk", "content": block}
            case events.Notice() if live and self._traits.notices:
                yield view.notice_of(event)
            case events.Compacting() if self._traits.compaction:
                yield self._compacting(event, seq)
            case events.TurnEnded() if self._compaction:
                yield self._compacting(events.Compacting("cancelled"), seq)
                yield from self._other(event, seq, live)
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

    def _called(self, card: Card) -> Iterator[v1.Update]:
        self._after_text = False
        update: v1.NewToolCall = {"sessionUpdate": "tool_call", **self.whole_card(card.call)}
        if self._has_terminal(card):
            info: v1.TerminalInfo = {"terminal_id": card.call.id, "cwd": card.call.workdir}
            update["content"] = [view.terminal_content(card)]
            update["_meta"] = {"terminal_info": info}
        yield update

    def _started(self, card: Card) -> Iterator[v1.Update]:
        update = _card_change(card.call.id, status="in_progress")
        if self._has_terminal(card):  # in place of what a permission request showed
            update["content"] = [view.terminal_content(card)]
        yield update

    def _asked(self, card: Card, answered: bool) -> Iterator[v1.Update]:
        if card.has_started:
            yield _card_change(card.call.id, status="in_progress" if answered else "pending")

    def _output(self, card: Card, output: events.ToolOutput) -> Iterator[v1.Update]:
        id, text = card.call.id, output.text
        if self._has_terminal(card):
            yield _card_change(id, _meta={"terminal_output": {"terminal_id": id, "data": text}})
        elif card.call.workdir is None and not self._traits.appends_content:
            yield _card_change(id, content=_content(card, card.texts()))

    def _finished(self, card: Card, result: events.ToolFinished) -> Iterator[v1.Update]:
        id = card.call.id
        update = _card_change(id, status="failed" if result.failed else "completed")
        if card.is_rejected:  # the protocol has no such status, and a folded card shows no text
            yield _card_change(id, title=f"Rejected: {card.call.title}")
        if self._has_terminal(card):
            words = card.closing_message(result)
            if words:
                yield from self._output(card, events.ToolOutput(id, words))
            update["_meta"] = {"terminal_exit": _terminal_exit(id, result)}
        else:
            update["content"] = _content(card, card.texts(result))
        yield update

    def _has_terminal(self, card: Card) -> bool:
        return self._traits.terminal and card.call.workdir is not None

    def _paragraph(self, text: str) -> v1.Chunk:
        """v1 joins all the agent's text into one message, so ours sets itself apart."""
        if text:
            text += "\n\n"
        if self._after_text:
            text = "\n\n" + text
        self._after_text = False
        return {"sessionUpdate": "agent_message_chunk", "content": view.text_block(text)}


def _card_change(id: str, **fields: Unpack[v1.ToolCallChange]) -> v1.ToolCallUpdate:
    return {"sessionUpdate": "tool_call_update", "toolCallId": id, **fields}


def _content(card: Card, texts: Iterable[str]) -> list[v1.Content]:
    return [*map(_diff_content, card.call.diffs), *view.card_content(card, texts)]


def _diff_content(diff: events.Diff) -> v1.DiffContent:
    content: v1.DiffContent = {"type": "diff", "path": diff.path, "newText": diff.new}
    if diff.old is not None:
        content["oldText"] = diff.old
    return content


def _terminal_exit(id: str, result: events.ToolFinished) -> v1.TerminalExit:
    code = int(result.failed) if result.exit_code is None else result.exit_code
    if code >= 0:
        return {"terminal_id": id, "exit_code": code}
    return {"terminal_id": id, "signal": signal.strsignal(-code) or str(-code)}
