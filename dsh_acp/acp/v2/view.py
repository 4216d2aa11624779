"""The log in the words of version 2. A message's id comes from its place in the log."""

from __future__ import annotations

import signal
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Unpack

from dsh_acp.acp import view
from dsh_acp.acp.prompts import as_sent
from dsh_acp.acp.view import Card, View
from dsh_acp.lib.patches import git_patch
from dsh_acp.seams import events
from dsh_acp.seams.data import Json

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared, v2

CANCELLABLE: shared.Cancellable = {"cancel": {}}

# Keys in an update's `_meta`.
SEVERITY = "dsh-acp/severity"
ENDING = "dsh-acp/ending"
REJECTED = "dsh-acp/rejected"
SKIPPED = "dsh-acp/skipped"
SAVED = "dsh-acp/saved"

ENDINGS = {
    "cancelled": "Stopped.",
    "interrupted": view.INTERRUPTED,
    "max_tokens": "The reply reached the model's limit.",
    "max_turn_requests": "The turn reached its limit of steps.",
    "refusal": "The model refused.",
    "error": "The turn failed.",
}


class ViewV2(View):
    _request = 0
    _shown: frozenset[v2.MessageKind] = frozenset()
    """The kinds of message that the latest request has begun."""

    def end_of_replay(self) -> Iterator[v2.Update]:
        yield {"sessionUpdate": "replay_complete"}

    def _before_replayed_chunk(self, thought: bool) -> Iterator[v2.Update]:
        """A client may still hold the message, and would otherwise append to it."""
        kind: v2.MessageKind = "agent_thought" if thought else "agent_message"
        if kind not in self._shown:
            yield _message(kind, self._request, ())

    def _chunk(self, text: str, thought: bool) -> v2.Chunk:
        kind: v2.MessageKind = "agent_thought" if thought else "agent_message"
        self._shown |= {kind}
        return {
            "sessionUpdate": "agent_thought_chunk" if thought else "agent_message_chunk",
            "messageId": message_id(kind, self._request),
            "content": view.text_block(text),
        }

    def _footnote(self, text: str, seq: int) -> v2.Message:
        return _marked_message(seq, text, {})

    def _other(self, event: events.Event, seq: int, live: bool) -> Iterator[v2.Update]:
        match event:
            case events.Prompted():
                yield _message("user_message", seq, as_sent(event, self._blob))
            case events.Answered(text):
                yield _message("agent_message", seq, [view.text_block(text)])
            case events.RequestSent():
                self._request, self._shown = seq, frozenset()
            case events.RequestFailed():
                yield from (_message(kind, self._request, ()) for kind in sorted(self._shown))
            case events.TodosWritten(todos):
                entries = view.plan_entries(todos)
                plan: v2.Plan = {"type": "items", "planId": "todos", "entries": entries}
                yield {"sessionUpdate": "plan_update", "plan": plan}
            case events.Compacting():
                yield self._compacting(event, seq)
            # Notices and states are not history, so a replay tells of them in messages.
            case events.Notice() if live:
                yield view.notice_of(event)
            case events.Notice(text, severity):
                yield _marked_message(seq, text, {SEVERITY: severity})
            case events.TurnStarted() if live:
                yield {"sessionUpdate": "state_update", "state": "running"}
            case events.TurnEnded(reason, error):
                if self._compaction:
                    yield self._compacting(events.Compacting("cancelled"), seq)
                if live:
                    yield {"sessionUpdate": "state_update", **view.idle(reason, error)}
                elif reason in ENDINGS:
                    yield _marked_message(seq, error or ENDINGS[reason], {ENDING: reason})

    def _called(self, card: Card) -> Iterator[v2.Update]:
        call = card.call
        if call.workdir:
            yield _terminal(call.id, command=call.command, cwd=call.workdir, output={"data": ""})
        yield _card_change(
            call.id,
            name=call.name,
            title=call.title,
            kind=call.kind,
            status="pending",
            content=_content(card),
            locations=view.locations(call),
            rawInput=call.arguments,
        )

    def _started(self, card: Card) -> Iterator[v2.Update]:
        yield _card_change(card.call.id, status="in_progress", capabilities=CANCELLABLE)
        if card.call.workdir:
            yield _terminal(card.call.id, capabilities=CANCELLABLE)

    def _asked(self, card: Card, answered: bool) -> Iterator[v2.Update]:
        update = _card_change(card.call.id, capabilities=CANCELLABLE)  # also while it asks
        if card.has_started:
            update["status"] = "in_progress" if answered else "pending"
        yield update
        if card.call.workdir:
            yield _terminal(card.call.id, capabilities=CANCELLABLE)

    def _output(self, card: Card, output: events.ToolOutput) -> Iterator[v2.Update]:
        if card.call.workdir:
            chunk: v2.TerminalOutputChunk = {
                "sessionUpdate": "terminal_output_chunk",
                "terminalId": card.call.id,
                "data": b64encode(output.text.encode(errors="replace")).decode(),
            }
            if output.skipped or output.saved:
                chunk["_meta"] = {SKIPPED: output.skipped, SAVED: output.saved}
            yield chunk
        else:
            yield _card_change(card.call.id, content=_content(card, card.texts()))

    def _finished(self, card: Card, result: events.ToolFinished) -> Iterator[v2.Update]:
        if card.call.workdir:
            words = card.closing_message(result)
            if words:
                yield from self._output(card, events.ToolOutput(card.call.id, words))
            yield _terminal(card.call.id, exitStatus=_exit_status(result), capabilities=None)
        content = _content(card, [result.note] if card.call.workdir else card.texts(result))
        update = _card_change(card.call.id, content=content, capabilities=None)
        if result.stopped:
            update["status"] = "cancelled"
        else:
            update["status"] = "failed" if result.failed else "completed"
        if card.is_rejected:  # the protocol has no such status
            update["title"] = f"Rejected: {card.call.title}"
            update["_meta"] = {REJECTED: True}
        yield update


def message_id(kind: v2.MessageKind, seq: int) -> str:
    return f"{kind}-{seq}"


def _message(kind: v2.MessageKind, seq: int, content: Iterable[shared.Block]) -> v2.Message:
    return {"sessionUpdate": kind, "messageId": message_id(kind, seq), "content": list(content)}


def _marked_message(seq: int, text: str, meta: Json) -> v2.Message:
    """The program's own line, marked as a footnote."""
    message = _message("agent_message", seq, [view.text_block(view.quoted(text))])
    message["_meta"] = {view.FOOTNOTE: True, **meta}
    return message


def _card_change(id: str, **fields: Unpack[v2.ToolCallChange]) -> v2.ToolCallUpdate:
    return {"sessionUpdate": "tool_call_update", "toolCallId": id, **fields}


def _terminal(id: str, **fields: Unpack[v2.TerminalChange]) -> v2.TerminalUpdate:
    return {"sessionUpdate": "terminal_update", "terminalId": id, **fields}


def _content(card: Card, texts: Iterable[str] = ()) -> list[v2.Content]:
    content: list[v2.Content] = []
    if card.call.diffs:
        content.append(_diff_content(card.call.diffs))
    if card.call.workdir:
        content.append(view.terminal_content(card))
    content.extend(view.card_content(card, texts))
    return content


def _diff_content(diffs: Sequence[events.Diff]) -> v2.DiffContent:
    return {
        "type": "diff",
        "changes": [_change(diff) for diff in diffs],
        "patch": {"format": "git_patch", "text": git_patch(diffs)},
    }


def _change(diff: events.Diff) -> v2.FileChange:
    if diff.moved_from:
        return {"operation": "move", "oldPath": diff.moved_from, "path": diff.path}
    if diff.deleted:
        return {"operation": "delete", "path": diff.path}
    return {"operation": "add" if diff.old is None else "modify", "path": diff.path}


def _exit_status(result: events.ToolFinished) -> v2.ExitStatus:
    code = result.exit_code
    if code is None:
        return {}
    names = {-number: number.name for number in signal.Signals}
    return {"exitCode": code} if code >= 0 else {"signal": names.get(code, str(-code))}
