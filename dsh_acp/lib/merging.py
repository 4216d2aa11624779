"""Compares and merges files line by line. Lines are bytes, and keep their endings.

Two edits conflict only if they change the same lines. Edits of neighbouring lines do not.
"""

import io
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from dsh_acp.seams.changes import Hunk

MAX_BYTES = 4 * 2**20
MAX_LINES = 30_000
"""A comparison can take a bit of memory for each pair of lines."""

Lines = Sequence[bytes]


class Edit(Struct, frozen=True):
    """`new` takes the place of the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    new: tuple[bytes, ...]


def lines_of(data: bytes | None) -> tuple[bytes, ...] | None:
    """The lines of a file, or None if it is binary or too large to merge."""
    if data is None or len(data) > MAX_BYTES or b"\0" in data or data.count(b"\n") > MAX_LINES:
        return None
    return tuple(io.BytesIO(data))


def joined(lines: Lines) -> bytes:
    """The file's bytes. A line that was the last, and no longer is, gets an ending."""
    ending = b"\r\n" if any(line.endswith(b"\r\n") for line in lines[:2]) else b"\n"
    ended = (line if line.endswith(b"\n") else line + ending for line in lines[:-1])
    return b"".join([*ended, *lines[-1:]])


def edits_between(old: Lines, new: Lines) -> list[Edit]:
    """The fewest edits that make `new` of `old`. One that fits in several places takes the last."""
    from rapidfuzz.distance import Indel

    edits, at_old, at_new = [], 0, 0
    for block in Indel.editops(*_numbered(old, new)).as_matching_blocks():
        if (block.a, block.b) != (at_old, at_new):
            edits.append(Edit(at_old, block.a, tuple(new[at_new : block.b])))
        at_old, at_new = block.a + block.size, block.b + block.size
    return list(_slid_down(old, edits))


def applied(lines: Lines, edits: Iterable[Edit]) -> tuple[bytes, ...]:
    """The lines after these edits, which are in order and do not overlap."""
    result: list[bytes] = []
    done = 0
    for edit in edits:
        result += (*lines[done : edit.start], *edit.new)
        done = edit.end
    return (*result, *lines[done:])


def without(lines: Lines, hunks: Iterable[Hunk]) -> tuple[bytes, ...]:
    """The lines with these hunks taken back."""
    return applied(lines, (Edit(hunk.start, hunk.end, hunk.old) for hunk in hunks))


def as_edits(hunks: Iterable[Hunk]) -> list[Edit]:
    """The edits that put the hunks back into the lines `without` them."""
    edits, shift = [], 0
    for hunk in hunks:
        start = hunk.start - shift
        edits.append(Edit(start, start + len(hunk.old), hunk.new))
        shift += len(hunk.new) - len(hunk.old)
    return edits


def already_in(base: Lines, edits: Sequence[Edit], other: Lines) -> set[Edit]:
    """The edits of `base` that `other` has too, perhaps beside edits of its own."""
    theirs = edits_between(base, other)
    found = set(edits).intersection(theirs)
    added = {line for edit in theirs for line in edit.new}
    removed = {line for edit in theirs for line in base[edit.start : edit.end]}
    whole = sum(edit.end - edit.start + len(edit.new) for edit in theirs)
    for edit in set(edits) - found:
        old = base[edit.start : edit.end]
        if set(edit.new).difference(old) <= added and set(old).difference(edit.new) <= removed:
            # It is there if it lies on a shortest way to `other`, however lines are paired.
            rest = _distance(applied(base, [edit]), other)
            if rest == whole - _distance(old, edit.new):
                found.add(edit)
    return found


def merge(base: Lines, ours: Sequence[Edit], other: Lines) -> tuple[tuple[bytes, ...], list[Edit]]:
    """A three-way merge: `other` with our edits of `base`, and the edits that conflict."""
    theirs, present = edits_between(base, other), already_in(base, ours, other)
    ends = [edit.end for edit in theirs]
    clean: list[Edit] = []
    conflicts: list[Edit] = []
    for edit in ours:
        first = bisect_left(ends, edit.start)
        colliding = [near for near in theirs[first : first + 2] if _collide(edit, near)]
        # Lines that we deleted and they rewrote are gone on both sides, but that is no agreement.
        is_rewritten = not edit.new and any(near.new for near in colliding)
        if is_rewritten or edit not in present:
            (conflicts if colliding else clean).append(edit)
    in_order = sorted([*theirs, *clean], key=lambda edit: (edit.start, edit.end))
    return applied(base, in_order), conflicts


def share_a_line(one: Lines, other: Lines) -> bool:
    """Whether both have some line that is not blank."""
    return any(line.strip() for line in set(one).intersection(other))


def _collide(one: Edit, other: Edit) -> bool:
    if one.start == one.end == other.start == other.end:
        return share_a_line(one.new, other.new)  # otherwise there is room for both
    return one.start < other.end and other.start < one.end


def _distance(old: Lines, new: Lines) -> int:
    from rapidfuzz.distance import Indel

    return Indel.distance(*_numbered(old, new))


def _numbered(old: Lines, new: Lines) -> tuple[list[int], list[int]]:
    """Both texts with a number for each distinct line. The library's own hashes can collide."""
    numbers = {line: number for number, line in enumerate({*old, *new})}
    return [numbers[line] for line in old], [numbers[line] for line in new]


def _slid_down(old: Lines, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Moves each insertion and deletion as far down as it can go, and joins edits that meet."""
    waiting = list(reversed(edits))
    while waiting:
        edit = waiting.pop()
        start, end, new = edit.start, edit.end, list(edit.new)
        limit = waiting[-1].start if waiting else len(old)
        if start == end:
            while end < limit and new[end - start] == old[end]:
                new.append(old[end])
                end += 1
            start, new = end, new[end - start :]
        elif not new:
            while end < limit and old[start] == old[end]:
                start, end = start + 1, end + 1
        if waiting and end == limit:
            following = waiting.pop()
            waiting.append(Edit(start, following.end, (*new, *following.new)))
        else:
            yield Edit(start, end, tuple(new))
