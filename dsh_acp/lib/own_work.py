"""A session's own work as people and models read it: its patch, its counts and its prompts."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from dsh_acp.lib import merging
from dsh_acp.lib.naming import named
from dsh_acp.lib.patches import MAX_FILE_BYTES, diff_of, diff_of_change, hunks, mode_change
from dsh_acp.lib.wording import capped, listed
from dsh_acp.seams.changes import ABSENT, State, Work
from dsh_acp.seams.events import Record
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.session import Session
from dsh_acp.seams.turns import turns_in

MAX_CHARACTERS = 40_000
MAX_LINES = 10_000
MAX_LISTED = 50
MAX_PROMPT_CHARACTERS = 2000

Content = Callable[[State, int | None], bytes | None]


def file_list(work: Sequence[Work], content: Content) -> str:
    """A Markdown list of the files, each with how many lines it gained and lost."""
    lines = [f"{code(each.path)} {_counts(each, content)}" for each in work[:MAX_LISTED]]
    rest = (each.path for each in work[MAX_LISTED:])
    return "\n".join(f"- {line}" for line in capped([*lines, *rest], MAX_LISTED))


def patch(work: Sequence[Work], content: Content) -> str:
    """Markdown with as much of the patch as fits, which names the files that it leaves out."""
    text, left_out = "", []
    for each in work:
        piece = _piece(each, content) if len(text) < MAX_CHARACTERS * 0.9 else None
        if piece and len(text) + len(piece) <= MAX_CHARACTERS:
            text += piece
        else:
            left_out.append(each.path)
    parts = [block(text, "diff")] if text else []
    if left_out:
        parts.append(f"Changed too, but not shown: {named(left_out)}.")
    return "\n\n".join(parts)


def places(pairs: Iterable[tuple[str, int]]) -> str:
    """A list of places, such as "`a.py:12`, `b.png`". Line 0 stands for the whole file."""
    return listed([code(f"{path}:{line}" if line else path) for path, line in pairs], MAX_LISTED)


def requests_in(records: Sequence[Record]) -> str:
    """The user's prompts that stand, for a model that has not seen the conversation."""
    prompts = [turn.prompt[:MAX_PROMPT_CHARACTERS] for turn in turns_in(records) if turn.prompt]
    return "\n\n".join(map(block, prompts[-MAX_LISTED:]))


async def recorded_name(session: Session, files: Files, typed: str) -> str:
    """How a `Change` spells a path that the user typed. The workspace itself is `.`."""
    path = Path(os.path.normpath(session.path(re.sub(r"""^([`'"])(.*)\1$""", r"\2", typed))))
    root, folder = await files.resolve_all([session.cwd, path.parent])
    path = root if path == session.cwd else folder / path.name
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def is_within(path: str, place: str) -> bool:
    return not os.path.isabs(path) if place == "." else Path(path).is_relative_to(place)


def _counts(work: Work, content: Content) -> str:
    change = work.change
    if change.ignored:
        return "(ignored)"
    if change.after == ABSENT:
        lines = merging.lines_of(content(change.before, MAX_FILE_BYTES))
        return f"-{len(lines):,} (deleted)" if lines else "(deleted)"
    if work.lines is None:
        return "(new)" if change.before == ABSENT else "(changed)"
    added, removed = (sum(len(getattr(h, side)) for h in work.hunks) for side in ("new", "old"))
    return f"+{added:,} (new)" if change.before == ABSENT else f"+{added:,} -{removed:,}"


def _piece(work: Work, content: Content) -> str | None:
    change, path = work.change, Path(work.path)
    if work.lines is None or change.ignored:
        diff = diff_of_change(path, change, lambda state: content(state, MAX_FILE_BYTES))
    else:
        old = merging.without(work.lines, work.hunks)
        is_new = change.before == ABSENT and not old
        diff = diff_of(path, None if is_new else merging.joined(old), b"".join(work.lines))
    if diff and max((diff.old or "").count("\n"), diff.new.count("\n")) > MAX_LINES:
        return None  # comparing that many lines can take minutes
    mode = mode_change(change)
    is_only_a_mode = change.before.content == change.after.content or (
        work.lines and not work.hunks
    )
    if not diff and not (mode and is_only_a_mode):
        return None
    lines = [
        "--- /dev/null" if change.before == ABSENT else f"--- a/{change.path}",
        "+++ /dev/null" if change.after == ABSENT else f"+++ b/{change.path}",
        mode,
    ]
    return "".join(f"{line}\n" for line in lines if line) + (hunks(diff) if diff else "")
