"""The patch format that OpenAI's models are trained on. It has context, and no line numbers.

    *** Begin Patch
    *** Update File: app.py
    *** Move to: main.py
    @@ def greet():
    -    print("hi")
    +    print("hello")
    *** Add File: notes.txt
    +Greets.
    *** Delete File: old.py
    *** End Patch

A hunk begins in the block or section that its `@@` line heads, and after the hunk before it. If
that still leaves a choice, the patch is refused.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import islice, pairwise

from msgspec import Struct

from dsh_acp.lib import text
from dsh_acp.lib.text import shared_ends
from dsh_acp.seams.tools import ToolError
from dsh_plugins.tools.files.matching import Lines, fold
from dsh_plugins.tools.files.style import restyled

MAX_PLACES = 10_000

_SECTION = re.compile(r"\*\*\* (Add|Delete|Update) File: *(\S.*?)\s*")
_HEADER = re.compile(r"@@(?: -(\d{1,9})(?:,\d+)? \+\d+(?:,\d+)? @@)?(.*?)(?:@@)?\s*")
_FIRST_TOKEN = re.compile(r"\w+|#+|\S")
_WITHIN_A_BLOCK = ("{", "}", ")", "]", "</", "#")
"""A line that begins so may stand at the depth of its block's heading."""
_MOVE = "*** Move to:"


class Hunk(Struct):
    anchors: list[str] = []
    old: list[str] = []
    new: list[str] = []
    at_the_end: bool = False
    number: int | None = None
    """The old line that a unified diff's header names."""


class Section(Struct):
    action: str
    path: str
    move_to: str = ""
    lines: list[str] = []
    """Those of an added file."""
    hunks: list[Hunk] = []


def parse(source: str) -> list[Section]:
    lines = text.plain(source).strip().split("\n")
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise ToolError("A patch begins with `*** Begin Patch` and ends with `*** End Patch`.")
    bodies: list[tuple[Section, list[str]]] = []
    for line in lines[1:-1]:
        if heading := _SECTION.fullmatch(line):
            bodies.append((Section(heading[1], heading[2]), []))
        elif bodies:
            bodies[-1][1].append(line)
        elif line.strip():
            raise ToolError(f"Expected `*** Add File:`, `Update File:` or `Delete File:`: {line}")
    if not bodies:
        raise ToolError("The patch is empty.")
    for section, body in bodies:
        while body and not body[-1]:
            body.pop()
        for line in body:
            _parse_line(section, line)
        if section.action == "Update" and not section.hunks and not section.move_to:
            raise ToolError(f"The patch has no hunk for {section.path}.")
    return [section for section, _ in bodies]


def _parse_line(section: Section, line: str) -> None:
    hunks, mark = section.hunks, line[:1]
    if section.action == "Add" and mark in ("+", ""):
        section.lines.append(line[1:])
    elif section.action != "Update":
        raise ToolError(f"This line cannot follow `{section.action} File: {section.path}`: {line}")
    elif line.startswith(_MOVE) and not hunks:
        section.move_to = line.removeprefix(_MOVE).strip()
    elif line.strip() == "*** End of File" and mark == "*" and hunks:
        hunks[-1].at_the_end = True
    elif header := _HEADER.fullmatch(line):
        if not hunks or hunks[-1].old or hunks[-1].new:
            hunks.append(Hunk())
        if header[1]:
            hunks[-1].number = int(header[1])
        if header[2].strip():
            hunks[-1].anchors.append(header[2].strip())
    elif mark not in (" ", "-", "+", ""):
        raise ToolError(f"In {section.path}, this line must start with a space, - or +: {line}")
    elif line or hunks:
        if not hunks:
            hunks.append(Hunk())
        if mark != "+":
            hunks[-1].old.append(line[1:])
        if mark != "-":
            hunks[-1].new.append(line[1:])


def apply(data: bytes, hunks: Sequence[Hunk]) -> tuple[bytes, bool]:
    """The file's new bytes, and whether every hunk matched exactly."""
    document = text.Document(data)
    lines = Lines(document.text.removesuffix("\n"))
    count = len(lines.raw) if document.text else 0
    places = _in_order(hunks, [_places(lines, count, hunk, document.text) for hunk in hunks])
    changes, was_exact = [], True
    for hunk, place in zip(hunks, places, strict=True):
        actual, new = lines.raw[place : place + len(hunk.old)], hunk.new
        if actual != hunk.old:
            styled, was_exact = restyled(hunk.old, hunk.new, actual), False
            if styled is None:
                raise _not_found(hunk, document.text)
            new = styled
        if new != actual:
            changes.append(_without_context(place, actual, new))
    changes.sort(key=lambda change: change[:2])
    if any(earlier[1] > later[0] for earlier, later in pairwise(changes)):
        raise ToolError("Two hunks change the same lines.")
    return document.changed(_spans(lines, document.text, changes)), was_exact


def _places(lines: Lines, count: int, hunk: Hunk, whole: str) -> list[int]:
    """The lines at which a hunk could begin."""
    anchored = _anchored(lines, hunk)
    if not hunk.old:
        places = [at + 1 for at in anchored] if anchored and not hunk.at_the_end else [count]
        # Models miscount, so never place by line number, but refuse if the number disagrees.
        if count and hunk.number is not None and places != [hunk.number]:
            raise ToolError(
                "A hunk that only adds lines needs the line before or after them as context. "
                f"Line numbers are not used:\n{_beginning(hunk)}"
            )
        return places
    alike = _lines_with(lines, "\n" + fold("\n".join(hunk.old)) + "\n")
    if not alike and hunk.old[1:] and not hunk.old[-1] and hunk.new[-1:] == [""]:
        del hunk.old[-1], hunk.new[-1]  # a blank line between hunks, or the file's last line feed
        return _places(lines, count, hunk, whole)
    if hunk.at_the_end:
        alike = [at for at in alike if at + len(hunk.old) == count]
    if not alike:
        raise _not_found(hunk, whole)

    def best(places: list[int]) -> list[int]:
        return [at for at in places if lines.raw[at : at + len(hunk.old)] == hunk.old] or places

    if not anchored:
        return best(alike)
    found: set[int] = set()
    for anchor in anchored:
        inside = best(_under(lines, anchor, alike))
        found.update([at for at in inside if at <= anchor + 1] or inside)
    if not found:
        raise ToolError(
            f"These lines are not under `{hunk.anchors[-1]}`, but at line {alike[0] + 1}:\n"
            f"{_beginning(hunk)}\nUnder that line, the file has:\n{_excerpt(lines, anchored[0])}"
        )
    return sorted(found)


def _anchored(lines: Lines, hunk: Hunk) -> list[int]:
    """The lines that a hunk's last `@@` could name."""
    anchored: list[int] = []
    for anchor in hunk.anchors:
        found = _lines_with(lines, f"\n{fold(anchor)}\n") or _lines_with_part(lines, fold(anchor))
        if anchored:
            found = sorted({at for outer in anchored for at in _under(lines, outer, found)})
        if not found:
            raise ToolError(f"There is no line `{anchor}`, which an `@@` names.")
        anchored = found
    return anchored


def _lines_with_part(lines: Lines, part: str) -> list[int]:
    """The lines with `part` as whole words: `def a` matches `def a():`, not `def ab():`."""
    whole_words = re.compile(rf"(?!\B\w){re.escape(part)}(?!(?<=\w)\w)")
    return [at for at in _lines_with(lines, part) if whole_words.search(fold(lines.raw[at]))]


def _under(lines: Lines, heading: int, places: list[int]) -> list[int]:
    """The `places` from `heading` through the first line after its block or section."""
    return places[bisect_left(places, heading) : bisect_right(places, _end_of(lines, heading))]


def _end_of(lines: Lines, heading: int) -> int:
    """The index of the first line after the block or section that `heading` starts."""
    depth, token = _depth_and_token(lines.raw[heading])
    has_a_block = False
    for index in range(heading + 1, len(lines.raw)):
        line = lines.raw[index]
        if not line.strip():
            continue
        its_depth, its_token = _depth_and_token(line)
        # In Markdown, `#` also ends the section of a `##`.
        is_alike = its_token == token or (its_token[0] == "#" and token.startswith(its_token))
        may_end_it = not line.lstrip().startswith(_WITHIN_A_BLOCK)
        if its_depth > depth:
            has_a_block = True
        elif is_alike or (may_end_it and (has_a_block or its_depth < depth)):
            return index
    return len(lines.raw)


def _depth_and_token(line: str) -> tuple[int, str]:
    token = _FIRST_TOKEN.search(line)
    return (token.start(), token[0]) if token else (0, "")


def _excerpt(lines: Lines, heading: int) -> str:
    block = "\n".join(lines.raw[heading : _end_of(lines, heading)])
    return text.plain(block[: text.MAX_LINE_CHARACTERS])


def _lines_with(lines: Lines, needle: str) -> list[int]:
    found = [line for _, line in islice(lines.find(needle), MAX_PLACES + 1)]
    if len(found) > MAX_PLACES:
        raise ToolError(f"This is in too many places. Give more context:\n{needle.strip()}")
    return sorted(set(found))


def _in_order(hunks: Sequence[Hunk], choices: list[list[int]]) -> list[int]:
    """The place of each hunk.

    Raises `ToolError` if a hunk still fits at several lines, given the order of the hunks.
    """
    earliest: list[int] = []
    for places in choices:
        index = bisect_right(places, earliest[-1]) if earliest else 0
        earliest.append(places[min(index, len(places) - 1)])
    is_ordered = all(one < other for one, other in pairwise(earliest))
    limit = max(map(max, choices)) + 1
    for hunk, places, first in reversed(list(zip(hunks, choices, earliest, strict=True))):
        possible = [at for at in places if first <= at < limit] if is_ordered else places
        if len(possible) > 1:
            raise ToolError(
                f"A hunk fits at line {possible[0] + 1} and at line {possible[1] + 1}. Give it "
                f"more context, or an `@@` line that names its function:\n{_beginning(hunk)}"
            )
        limit = first
    return earliest


def _without_context(place: int, old: list[str], new: list[str]) -> tuple[int, int, list[str]]:
    """The first line that changes, the line after the last, and the new lines."""
    head, tail = shared_ends(old, new)
    return place + head, place + len(old) - tail, new[head : len(new) - tail]


def _spans(lines: Lines, whole: str, changes: list[tuple[int, int, list[str]]]) -> list[text.Span]:
    """Changes to ranges of lines as spans of characters, with adjacent ones merged."""
    spans: list[text.Span] = []
    for first, last, new in changes:
        start, added = lines.start(first), "".join(f"{line}\n" for line in new)
        if spans and spans[-1][1] == start:
            start, _, before = spans.pop()
            added = before + added
        spans.append((start, lines.start(last), added))
    if spans and spans[-1][1] > len(whole):  # the last line has no ending, and gets none
        start, _, added = spans.pop()
        if start:
            start, added = start - 1, f"\n{added}"
        spans.append((start, len(whole), added.removesuffix("\n")))
    return spans


def _not_found(hunk: Hunk, whole: str) -> ToolError:
    hint = text.closest(whole, "\n".join(hunk.old)).lstrip()
    return ToolError(f"These lines were not found:\n{_beginning(hunk)}\n{hint}".rstrip())


def _beginning(hunk: Hunk) -> str:
    return "\n".join(hunk.old or hunk.new)[: text.MAX_LINE_CHARACTERS]
