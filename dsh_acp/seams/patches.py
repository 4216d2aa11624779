"""A call's changes in git's patch format, with absolute paths and no prefixes."""

import difflib
import io
import re
from collections.abc import Iterator, Sequence

from dsh_acp.seams.events import Diff


def git_patch(diffs: Sequence[Diff]) -> str:
    return "".join(line for diff in diffs for line in _patch(diff))


def _patch(diff: Diff) -> Iterator[str]:
    path = _quoted(diff.path)
    yield f"diff --git {path} {path}\n"
    if diff.old is None:
        yield "new file mode 100644\n"
    # Not `splitlines`, which would also break at a form feed.
    old, new = (list(io.StringIO(text or "", newline="\n")) for text in (diff.old, diff.new))
    for line in difflib.unified_diff(old, new, "/dev/null" if diff.old is None else path, path):
        if line.startswith("@@"):
            yield re.sub(r"(?<=[-+])\d+", lambda first: str(int(first[0]) + diff.skipped), line)
        else:
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", path)
    escaped = re.sub(r"[\x00-\x1f\x7f]", lambda control: f"\\{ord(control[0]):03o}", escaped)
    return path if escaped == path else f'"{escaped}"'
