"""A session for the terminal: a line for each call."""

from collections.abc import Sequence
from textwrap import indent

from dsh_acp.lib.outline import outline, title_of
from dsh_acp.seams.events import Record
from dsh_acp.seams.store import Header


def render(header: Header, records: Sequence[Record]) -> str:
    lines = [title_of(records), f"Session {header.id}, in {header.cwd}"]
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
                lines.append(indent(f"{mark} {entry.text}", "  "))
            case "notice":
                lines.append(indent(entry.text, "  ! "))
    return "\n".join(lines)
