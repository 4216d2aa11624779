"""A session as Markdown. All that comes from the log is fenced, so none of it becomes markup."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from dsh_acp.lib.outline import Entry, outline, plain, title_of
from dsh_acp.lib.patches import git_patch
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.store import Header


def render(header: Header, records: Sequence[Record]) -> str:
    began = datetime.fromtimestamp(header.created / 1000, UTC).strftime("%Y-%m-%d %H:%M UTC")
    parts = [
        f"# {code(title_of(records))}",
        f"Session {code(header.id)} in {code(header.cwd)}, begun {began}.",
        *(part for entry in outline(records) for part in _draw(entry)),
    ]
    return "\n\n".join(parts) + "\n"


def _draw(entry: Entry) -> Iterator[str]:
    if entry.call:
        failed = " (failed)" if entry.result and entry.result.failed else ""
        is_short = "\n" not in entry.text
        yield f"**Tool** {code(entry.text if is_short else entry.call.name)}{failed}"
        if not is_short:
            yield block(entry.text)
        if entry.call.diffs:
            yield block(git_patch(entry.call.diffs), "diff")
        if entry.result:
            yield block(plain(entry.result.content))
    elif entry.kind == "heading":
        yield f"## {entry.text}"
    else:
        yield f"**{entry.kind.title()}**"
        yield block(entry.text, "markdown")
