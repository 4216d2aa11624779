"""What a session's log says about one change: the prompt, the call and the model's words."""

import os
from collections.abc import Sequence
from datetime import datetime

from dsh_acp.lib.change_log import changes_in
from dsh_acp.lib.secrets import redact
from dsh_acp.seams import events
from dsh_acp.seams.changes import FilesChanged
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import code, escaped
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.store import Store
from dsh_acp.seams.turns import standing, turns_in
from dsh_plugins.changes.why.tracing import Trail
from dsh_plugins.changes.why.versions import Version

MAX_QUOTED_CHARACTERS = 500


def tell(store: Store, trail: Trail, name: str) -> str:
    restored = []
    for version, removal in trail.authors():
        records, calls = _read(store, version.session)
        call = calls.get(version.call)
        if call and call.restores:
            restored.append(f"It was removed, and a rewind put it back on {_when(version)}.")
            continue
        if call and call.command and removal:
            remover = _read(store, removal.session)[1].get(removal.call)
            if remover and remover.command:  # as `git stash` and `git stash pop` do
                restored.append(f"It was away, and came back with {code(_short(call.command))}.")
                continue
        parts = _account(records, calls, version, name, _is_uncertain(store, version))
        return "\n\n".join([*parts, *restored[:1]])
    if trail.has_gap:
        verdict = "It is not known who wrote this line: a version of the file was not kept."
    elif trail.history:
        verdict = "The agent did not write this line, though it has changed this file."
    else:
        verdict = "The agent did not write this line. No session here has changed this file."
    return " ".join([verdict, *restored[:1]])


def _read(store: Store, session: str) -> tuple[list[Record], dict[str, events.ToolCalled]]:
    # The plugin that wrote a line may be gone, and none of those lines matter here.
    lines = (line for line in store.read(session)[1] if "plugin" not in line)
    records = list(from_lines(session, lines))
    return records, {r.event.id: r.event for r in records if isinstance(r.event, events.ToolCalled)}


def _is_uncertain(store: Store, version: Version) -> bool:
    header = store.summary(version.session).header
    return any(
        change.uncertain and os.fsencode(change.path) == version.path
        for line in store.select(header, FilesChanged.type)
        if line["seq"] == version.seq
        for change in changes_in(store.folder(header), line["data"]["changes"])
    )


def _account(
    records: Sequence[Record],
    calls: dict[str, events.ToolCalled],
    version: Version,
    name: str,
    is_uncertain: bool,
) -> list[str]:
    call = outermost = calls.get(version.call)
    while outermost and outermost.parent in calls:
        outermost = calls[outermost.parent]
    titles = [r.event.title for r in records if isinstance(r.event, events.Titled)]
    turns = enumerate(turns_in(records), start=1)
    turn = "".join(f"turn {n} of " for n, span in turns if span.start <= version.seq < span.end)
    title = f", {_quoted(titles[-1])}" if titles else ""
    is_command = call is not None and bool(call.command)
    how = "It appeared while the agent's command ran," if is_command else "The agent wrote it"
    parts = [f"{how} on {_when(version)}, in {turn}session {code(version.session)}{title}."]
    if is_uncertain:
        parts[0] += " You or another program may have written it meanwhile."
    facts = [f"- **Prompt:** {_quoted(_prompt(records, version.seq))}"]
    if call is None:
        facts.append("- **Call:** none. A hook changed the file.")
    else:
        through = f", within {_quoted(outermost.title)}" if outermost and call.parent else ""
        label = "Command" if call.command else "Call"
        facts.append(f"- **{label}:** {code(_short(call.command or call.title))}{through}")
    for label, words in _words(records, version.seq).items():
        facts.append(f"- **{label}:** {_quoted(words)}")
    parts.append("\n".join(facts))
    if version.path != os.fsencode(name):
        parts.append(f"The line was then in {code(version.path.decode(errors='replace'))}.")
    if version.seq not in standing(records):
        parts.append("That turn was later rewound.")
    return parts


def _prompt(records: Sequence[Record], seq: int) -> str:
    """The last one that had reached the model."""
    waiting: list[events.Prompted] = []
    prompt = ""
    for event in (record.event for record in records if record.seq < seq):
        if isinstance(event, events.Prompted):
            waiting.append(event)
        elif isinstance(event, events.PromptAccepted | events.PromptDismissed) and waiting:
            first = waiting.pop(0)
            if isinstance(event, events.PromptAccepted):
                prompt = first.typed or text_of(first.content)
    return prompt


def _words(records: Sequence[Record], seq: int) -> dict[str, str]:
    """What the model last said in that turn before the change, and what it ended the turn with."""
    before = after = ""
    for record in records:
        match record.event:
            case events.TurnStarted() if record.seq < seq:
                before = ""
            case events.Replied(message) if record.seq < seq:
                before = message.text.strip() or message.reasoning.strip() or before
            case events.Replied(message):
                after = message.text.strip() or after
            case events.TurnEnded() if record.seq > seq:
                break
    words = {"The model, before": before, "The model, after": after}
    return {label: said for label, said in words.items() if said}


def _quoted(text: str) -> str:
    return f"“{escaped(_short(text))}”" if text.strip() else "none"


def _short(text: str) -> str:
    line = " ".join(redact(text).split())
    return line if len(line) <= MAX_QUOTED_CHARACTERS else f"{line[:MAX_QUOTED_CHARACTERS]}…"


def _when(version: Version) -> str:
    return datetime.fromtimestamp(version.time / 1000).strftime("%Y-%m-%d at %H:%M")
