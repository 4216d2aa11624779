"""Shows changes: as a `Diff` for a card, and as hunks in git's patch format."""

import difflib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from dsh_acp.lib import text
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.changes import Change, State
from dsh_acp.seams.events import Diff

MAX_FILE_BYTES = 2**20


def diff_of(path: Path, old: bytes | None, new: bytes | None) -> Diff | None:
    """The diff between two versions of a file, with secrets masked. None stands for no file.

    There is no diff if a version is binary or too large, or if the texts are the same.
    """
    if any(len(data) > MAX_FILE_BYTES or text.is_binary(data) for data in (old, new) if data):
        return None
    # Before the diff is cut, which could leave half a key.
    old, new = (data and text.transformed(data, redact) for data in (old, new))
    if old == new:
        return None
    return structs.replace(text.diff(path, old, new or b"")[0], deleted=new is None)


def diff_of_change(
    path: Path, change: Change, content: Callable[[State], bytes | None]
) -> Diff | None:
    """The diff of a recorded change. None for an ignored file, and for one with no copy."""
    if change.ignored:
        return None
    versions: list[bytes | None] = []
    for state in (change.before, change.after):
        if state.kind in ("absent", "folder"):
            versions.append(None)
        elif state.kind == "link":
            versions.append(f"(a link to {state.content})\n".encode(errors="replace"))
        elif (data := content(state)) is not None:
            versions.append(data)
        else:
            return None
    return diff_of(path, *versions)


def mode_change(change: Change) -> str:
    before, after = change.before, change.after
    has_changed = before.kind == after.kind and before.mode != after.mode
    return f"mode {before.mode:o} → {after.mode:o}" if has_changed else ""


def git_patch(diffs: Sequence[Diff]) -> str:
    """A call's changes, with absolute paths and no prefixes."""
    return "".join(line for diff in diffs for line in _patch(diff))


def _patch(diff: Diff) -> Iterator[str]:
    source, target = _quoted(diff.moved_from or diff.path), _quoted(diff.path)
    yield f"diff --git {source} {target}\n"
    if diff.old is None:
        yield "new file mode 100644\n"
        source = "/dev/null"
    elif diff.deleted:
        yield "deleted file mode 100644\n"
        target = "/dev/null"
    elif diff.moved_from:
        yield f"rename from {source}\nrename to {target}\n"
    if changes := hunks(diff):
        yield f"--- {source}\n+++ {target}\n{changes}"


def hunks(diff: Diff) -> str:
    """A unified diff without its heading."""

    def finished(line: str) -> str:
        if line.startswith("@@"):
            return re.sub(r"(?<=[-+])\d+", lambda first: str(int(first[0]) + diff.skipped), line)
        return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

    # Not `splitlines`, which would also break at a form feed.
    before, after = (list(io.StringIO(side, newline="\n")) for side in (diff.old, diff.new))
    return "".join(map(finished, list(difflib.unified_diff(before, after))[2:]))


def _quoted(path: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", path)
    escaped = re.sub(r"[\x00-\x1f\x7f]", lambda control: f"\\{ord(control[0]):03o}", escaped)
    return path if escaped == path else f'"{escaped}"'
