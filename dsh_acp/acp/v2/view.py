"""The log in the words of version 2. A message's id comes from its place in the log."""

import signal
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence

from dsh_acp.acp import view
from dsh_acp.acp.prompts import as_sent
from dsh_acp.acp.view import Card, View, card_change
from dsh_acp.seams import events
from dsh_acp.seams.data import Json
from dsh_acp.seams.jobs import JobEnded, JobStarted
from dsh_acp.seams.patches import git_patch

CANCELLABLE: Json = {"cancel": {}}

# Keys in an update's `_meta`.
SEVERITY = "dsh-acp/severity"
ENDING = "dsh-acp/ending"
REJECTED = "dsh-acp/rejected"
JOB = "dsh-acp/job"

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
    _shown: frozenset[str] = frozenset()
    """The kinds of message that the latest request has begun."""
    _compaction: str | None = None

    def end_of_replay(self) -> Iterator[Json]:
        yield {"sessionUpdate": "replay_complete"}

    def _before_replayed_chunk(self, thought: bool) -> Iterator[Json]:
        """A client may still hold the message, and would otherwise append to it."""
        kind = "agent_thought" if thought else "agent_message"
        if kind not in self._shown:
            yield _message(kind, self._request, ())

    def _chunk(self, text: str, thought: bool) -> Json:
        kind = "agent_thought" if thought else "agent_message"
        self._shown |= {kind}
        return {
            "sessionUpdate": f"{kind}_chunk",
            "messageId": message_id(kind, self._request),
            "content": view.text_block(text),
        }

    def _other(self, event: events.Event, seq: int, live: bool) -> Iterator[Json]:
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
                plan = {"type": "items", "planId": "todos", "entries": view.plan_entries(todos)}
                yield {"sessionUpdate": "plan_update", "plan": plan}
            case events.UserAsked(id) if id in self._cards:  # it can be stopped while it asks
                yield card_change(id, capabilities=CANCELLABLE)
                if self._cards[id].call.workdir:
                    yield _terminal(id, capabilities=CANCELLABLE)
            case events.Compacting():
                yield self._compacting(event, seq)
            case JobStarted(id, title):
                yield _session_info({JOB: {"id": id, "title": title, "running": True}})
            case JobEnded(id):
                yield _session_info({JOB: {"id": id, "running": False}})
            # Notices and states are not history, so a replay tells of them in messages.
            case events.Notice(text, severity) if live:
                title, _, rest = text.strip().partition("\n")
                more = {"description": rest} if rest else {}
                yield {"sessionUpdate": "notice", "severity": severity, "title": title, **more}
            case events.Notice(text, severity):
                yield _footnote(seq, text, {SEVERITY: severity})
            case events.TurnStarted() if live:
                yield {"sessionUpdate": "state_update", "state": "running"}
            case events.TurnEnded(reason, error):
                if self._compaction:
                    yield self._compacting(events.Compacting("cancelled"), seq)
                if live:
                    yield {"sessionUpdate": "state_update", **view.idle(reason, error)}
                elif reason in ENDINGS:
                    yield _footnote(seq, error or ENDINGS[reason], {ENDING: reason})

    def _called(self, card: Card) -> Iterator[Json]:
        call = card.call
        if call.workdir:
            yield _terminal(call.id, command=call.title, cwd=call.workdir, output={"data": ""})
        yield card_change(
            call.id,
            name=call.name,
            title=call.title,
            kind=call.kind,
            status="pending",
            content=_content(card),
            locations=view.locations(call),
            rawInput=call.arguments,
        )

    def _started(self, card: Card) -> Iterator[Json]:
        yield card_change(card.call.id, status="in_progress", capabilities=CANCELLABLE)
        if card.call.workdir:
            yield _terminal(card.call.id, capabilities=CANCELLABLE)

    def _output(self, card: Card, text: str) -> Iterator[Json]:
        if card.call.workdir:
            data = b64encode(text.encode(errors="replace")).decode()
            yield {
                "sessionUpdate": "terminal_output_chunk",
                "terminalId": card.call.id,
                "data": data,
            }
        else:
            yield card_change(card.call.id, content=_content(card, card.texts()))

    def _finished(self, card: Card, result: events.ToolFinished) -> Iterator[Json]:
        if card.call.workdir:
            if words := card.last_words(result):
                yield from self._output(card, words)
            yield _terminal(card.call.id, exitStatus=_exit_status(result), capabilities=None)
        status = "cancelled" if result.stopped else "failed" if result.failed else "completed"
        content = _content(card, [result.note] if card.call.workdir else card.texts(result))
        update = card_change(card.call.id, status=status, content=content, capabilities=None)
        if card.is_rejected:  # the protocol has no such status
            update |= {"title": f"Rejected: {card.call.title}", "_meta": {REJECTED: True}}
        yield update

    def _compacting(self, event: events.Compacting, seq: int) -> Json:
        id = self._compaction or f"compaction-{seq}"
        self._compaction = id if event.status == "in_progress" else None
        outcomes: dict[str, Json] = {
            "completed": {"summary": [view.text_block(event.text)]},
            "failed": {"error": event.text},
        }
        update = {"sessionUpdate": "compaction_update", "compactionId": id, "status": event.status}
        return update | outcomes.get(event.status, {})


def message_id(kind: str, seq: int) -> str:
    return f"{kind}-{seq}"


def _message(kind: str, seq: int, content: Iterable[Json]) -> Json:
    return {"sessionUpdate": kind, "messageId": message_id(kind, seq), "content": list(content)}


def _footnote(seq: int, text: str, meta: Json) -> Json:
    message = _message("agent_message", seq, [view.text_block(view.quoted(text))])
    return message | {"_meta": {view.FOOTNOTE: True, **meta}}


def _session_info(meta: Json) -> Json:
    return {"sessionUpdate": "session_info_update", "_meta": meta}


def _terminal(id: str, **fields: object) -> Json:
    return {"sessionUpdate": "terminal_update", "terminalId": id, **fields}


def _content(card: Card, texts: Iterable[str] = ()) -> list[Json]:
    call = card.call
    terminal = [{"type": "terminal", "terminalId": call.id}] if call.workdir else []
    diffs = [_diff_content(call.diffs)] if call.diffs else []
    return view.card_content(card, diffs + terminal, texts)


def _diff_content(diffs: Sequence[events.Diff]) -> Json:
    patch = {"format": "git_patch", "text": git_patch(diffs)}
    return {"type": "diff", "changes": list(map(_change, diffs)), "patch": patch}


def _change(diff: events.Diff) -> Json:
    if diff.moved_from:
        return {"operation": "move", "oldPath": diff.moved_from, "path": diff.path}
    if diff.deleted:
        return {"operation": "delete", "path": diff.path}
    return {"operation": "add" if diff.old is None else "modify", "path": diff.path}


def _exit_status(result: events.ToolFinished) -> Json:
    if (code := result.exit_code) is None:
        return {}
    names = {-number: number.name for number in signal.Signals}
    return {"exitCode": code} if code >= 0 else {"signal": names.get(code, str(-code))}
