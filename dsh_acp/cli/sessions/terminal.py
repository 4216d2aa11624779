"""Sessions for the terminal, with a line for each call, and for scripts, as JSON."""

from collections.abc import Sequence
from datetime import UTC, datetime
from textwrap import indent

from dsh_acp.lib.outcome import Spent, spent_in
from dsh_acp.lib.outline import Entry, outline, plain, title_of
from dsh_acp.seams import events
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.store import Header, Store, Summary
from dsh_acp.seams.worktrees import WorkspaceNoted

_OF_REQUESTS = (events.RequestSent, events.RequestFailed, events.Usage)


def model_and_cost(store: Store, header: Header) -> tuple[str, Spent]:
    """The model of the last request. Only the lines about requests are parsed."""
    lines = (line for kind in _OF_REQUESTS for line in store.select(header, kind.type))
    logged = [record.event for record in from_lines(header.id, lines)]
    return _model(logged), spent_in(logged)


def listed_as_json(summary: Summary, model: str, spent: Spent, size: int) -> Json:
    updated = datetime.fromtimestamp(summary.updated / 1000, UTC).isoformat()
    return {
        **_facts(summary.header, summary.title, model, spent),
        "updatedAt": updated,
        "bytes": size,
    }


def render(header: Header, records: Sequence[Record], *, with_output: bool) -> str:
    logged = [record.event for record in records]
    spent, subagents = spent_in(logged), _subagents(logged)
    lines = [title_of(records), f"Session {header.id}, in {header.cwd}"]
    if model := _model(logged):
        tokens = f"{spent.input:,} tokens in ({spent.cached:,} cached), {spent.output:,} out"
        lines.append(f"{model}: {tokens}, cost {spent.in_dollars()}")
    for entry in outline(records):
        match entry.kind:
            case "heading":
                lines.append(f"\n── {entry.text} ──")
            case "user":
                lines.append(indent(entry.text, "> "))
            case "agent":
                lines.append(entry.text)
            case "call":
                mark = "✓" if entry.result and not entry.result.failed else "✗"
                margin = "    " if entry.call and entry.call.parent else "  "
                whose = " (a subagent's)" if entry.call and entry.call.parent in subagents else ""
                lines.append(indent(f"{mark} {entry.text}{whose}", margin))
                if with_output and entry.result:
                    lines.append(indent(plain(entry.result.content), f"{margin}  │ ", bool))
            case "notice":
                lines.append(indent(entry.text, "  ! "))
    return "\n".join(lines)


def as_json(header: Header, records: Sequence[Record], *, with_output: bool) -> Json:
    logged = [record.event for record in records]
    latest = {type(event): event for event in logged}
    options = {event.id: event.value for event in logged if isinstance(event, events.OptionSet)}
    setup, subagents = latest.get(events.SetupNoted), _subagents(logged)

    def entry_as_json(entry: Entry) -> Json:
        described: Json = {"kind": entry.kind, "text": entry.text}
        if entry.call:
            described["tool"] = entry.call.name
            described["bySubagent"] = entry.call.parent in subagents
            described["failed"] = not entry.result or entry.result.failed
        if with_output and entry.result:
            described["output"] = plain(entry.result.content)
        return described

    return {
        **_facts(header, title_of(records), _model(logged), spent_in(logged)),
        "preset": options.get("preset"),
        "version": getattr(setup, "version", None),
        "rows": getattr(setup, "rows", None),
        "commit": getattr(latest.get(WorkspaceNoted), "commit", None),
        "settings": latest.get(events.SamplingSet, {}),
        "entries": list(map(entry_as_json, outline(records))),
    }


def _facts(header: Header, title: str, model: str, spent: Spent) -> Json:
    return {
        "sessionId": header.id,
        "title": title,
        "cwd": header.cwd,
        "model": model or None,
        "usage": spent.as_usage(),
        "cost": spent.whole_cost,
    }


def _model(logged: Sequence[Event]) -> str:
    return next((e.model for e in reversed(logged) if isinstance(e, events.RequestSent)), "")


def _subagents(logged: Sequence[Event]) -> set[str]:
    """The calls that have opened one."""
    return {event.call_id for event in logged if isinstance(event, events.SubagentChanged)}
