"""A few changed files get a diff each. Many are folded into a list and the start of one patch."""

from collections.abc import Sequence
from functools import partial

from dsh_acp.lib.patches import MAX_FILE_BYTES, diff_of_change, hunks, mode_change
from dsh_acp.lib.secrets import redact
from dsh_acp.seams import markdown
from dsh_acp.seams.changes import ABSENT, Change, Changes
from dsh_acp.seams.events import CommandChanged, Diff
from dsh_acp.seams.session import Session

MAX_UNFOLDED = 3
MAX_LISTED = 20
MAX_PATCH_LINES = 200
MAX_LINES_OF_A_FILE = 40
MAX_LINE_CHARACTERS = 200


def draw(
    session: Session, recorded: Changes, call: str, changes: Sequence[Change]
) -> CommandChanged:
    listed, content = [], partial(recorded.content, limit=MAX_FILE_BYTES)
    for change in changes[:MAX_LISTED]:
        path = session.local(session.cwd / _name(change))
        listed.append((change, diff_of_change(path, change, content)))
    diffs = tuple(diff for change, diff in listed if diff and _is_of_plain_files(change))
    if len(diffs) == len(changes) <= MAX_UNFOLDED:
        names = tuple(_name(change) for change in changes)
        return CommandChanged(call, len(changes), names, diffs)
    return CommandChanged(call, len(changes), folded=_folded(listed, len(changes) - len(listed)))


def _folded(listed: Sequence[tuple[Change, Diff | None]], more: int) -> str:
    entries: list[str] = []
    patch: list[str] = []
    is_cut = more > 0
    for change, diff in listed:
        lines = hunks(diff).splitlines() if diff else []
        entries.append(f"- {markdown.code(_name(change))} {_what_happened(change, lines)}")
        room = max(0, min(MAX_LINES_OF_A_FILE, MAX_PATCH_LINES - len(patch)))
        is_cut |= len(lines) > room
        if lines and room:
            patch += [f"--- {_name(change)}", *lines[:room]]
    if more:
        entries.append(f"- and {more:,} more")
    parts = ["\n".join(entries)]
    if patch:
        clipped = (redact(line)[:MAX_LINE_CHARACTERS] for line in patch)
        parts.append(markdown.block("\n".join(clipped), "diff"))
    if is_cut:
        parts.append("This is only the beginning. `/diff` shows more.")
    return "\n\n".join(parts)


def _what_happened(change: Change, lines: Sequence[str]) -> str:
    before, after = change.before, change.after
    if after == ABSENT:
        return "deleted"
    added = sum(line.startswith("+") for line in lines)
    if before == ABSENT:
        return f"created, +{added}" if lines else "created"
    if lines:
        return f"+{added} -{sum(line.startswith('-') for line in lines)}"
    if before.content == after.content and (mode := mode_change(change)):
        return mode
    return "changed (ignored, so not shown)" if change.ignored else "changed, with no lines to show"


def _is_of_plain_files(change: Change) -> bool:
    """An editor opens a diff's path as a file, which a link or a folder is not."""
    return {change.before.kind, change.after.kind} <= {"absent", "file"}


def _name(change: Change) -> str:
    """A file's name need not be valid Unicode, and the log's text must be."""
    return change.path.encode(errors="replace").decode()
