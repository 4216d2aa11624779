"""The new lines of an edit whose old lines were miscopied.

Lines that the model left alone stay as the file has them. A new line gets the file's indentation,
where the miscopy shows what that is. Its words are never changed, and any doubt refuses the edit.
"""

import difflib
import math
from collections.abc import Collection
from fractions import Fraction

from dsh_acp.lib.text import shared_ends

STRAIGHT_QUOTES = "'\""
QUOTES = f"{STRAIGHT_QUOTES}\u2018\u2019\u201c\u201d"


def restyled(
    old: list[str], new: list[str], actual: list[str], begins_a_line: bool = True
) -> list[str] | None:
    """The lines to write, or None if in doubt. `old` is the model's copy of the lines `actual`."""
    indents = _new_indents(old, new, actual, begins_a_line)
    copies = [(copy.strip(), line.strip()) for copy, line in zip(old, actual, strict=True)]
    miscopied = {a for copy, line in copies for a, b in zip(copy, line, strict=True) if a != b}
    originals: dict[str, str | None] = {}
    for copy, line in copies:
        originals[copy] = line if originals.get(copy, line) == line else None
    added_ends = {
        _end(copy) for copy, line in zip(old, actual, strict=True) if _end(copy) != _end(line)
    } - {""}
    # Only a space that the model puts after every line is a habit, and means nothing.
    is_a_habit = len({_end(line) for line in (*old, *new) if line.strip()}) == 1

    head, tail = shared_ends(old, new)
    lines = actual[:head]
    matcher = difflib.SequenceMatcher(
        None, old[head : len(old) - tail], new[head : len(new) - tail]
    )
    for action, *bounds in matcher.get_opcodes():
        first, last, new_first, new_last = (head + int(bound) for bound in bounds)
        if action == "equal":
            lines += actual[first:last]
            continue
        for index in range(new_first, new_last):
            words: str | None = new[index].strip()
            end, replaced = _end(new[index]), first + index - new_first
            if end and added_ends and not is_a_habit:
                return None
            if words and words in originals:
                words = originals[words]
            elif words and miscopied.intersection(words):
                if replaced >= last:
                    return None
                words = _with_kept_quotes(words, *copies[replaced], miscopied)
            indent = indents[index]
            if indent is None or words is None:
                return None
            lines.append(indent + words + ("" if added_ends else end))
    return lines + actual[len(old) - tail :]


def _with_kept_quotes(new: str, copy: str, line: str, miscopied: Collection[str]) -> str | None:
    """A changed line, with the file's quotes in the parts at its ends that did not change."""
    head, tail = shared_ends(copy, new)
    changed = new[head : len(new) - tail]
    if any(quote in changed for quote in miscopied):
        return None
    for part in (slice(head), slice(len(copy) - tail, None)):
        swapped = [b for a, b in zip(copy[part], line[part], strict=True) if a != b]
        # The change is inside a string, whose kind of quote may decide what it means.
        if any(swapped.count(quote) % 2 for quote in STRAIGHT_QUOTES):
            return None
    return line[:head] + changed + line[len(line) - tail :]


def _new_indents(
    old: list[str], new: list[str], actual: list[str], begins_a_line: bool
) -> list[str | None]:
    """The indentation of each new line in the file, or None where it is not known."""
    pairs = [(_indent(a), _indent(b)) for a, b in zip(old, actual, strict=True) if a.strip()]
    wanted = [_indent(line) if line.strip() else None for line in new]
    starts_at_a_word = bool(old[0].strip()) and not _indent(old[0])
    left_out = _indent(actual[0])
    if not starts_at_a_word or (begins_a_line and not left_out):
        return _mapped(pairs, wanted)
    if begins_a_line and any(copy != real for copy, real in pairs[1:]):
        return _mapped(pairs, wanted)
    # Only the first line lacks its indentation. If it is the only line, nothing shows whether the
    # model indents the next ones from the margin or from that line.
    if begins_a_line and len(pairs) == 1:
        indents = ["" if indent is None else None for indent in wanted]
    else:
        indents = _mapped(pairs[1:], wanted)
    if new and new[0].strip():
        indents[0] = None if left_out and wanted[0] else left_out + _indent(new[0])
    return indents


def _mapped(pairs: list[tuple[str, str]], wanted: list[str | None]) -> list[str | None]:
    """The file's indentation for each of the model's. In `wanted`, None is a blank line."""
    known = dict(pairs)
    if all(copy == real for copy, real in pairs):
        return [indent or "" for indent in wanted]
    if any(known[copy] != real for copy, real in pairs) or len(set(known.values())) < len(known):
        return ["" if indent is None else None for indent in wanted]
    return [
        "" if indent is None else known[indent] if indent in known else _scaled(indent, known)
        for indent in wanted
    ]


def _scaled(indent: str, known: dict[str, str]) -> str | None:
    """A depth that the old lines lack. It takes two of theirs to tell a shift from a scale."""
    theirs, ours = set("".join([*known, indent])), set("".join(known.values()))
    (low, real_low), *deeper = sorted((len(copy), len(real)) for copy, real in known.items())
    if len(theirs) != 1 or len(ours) != 1 or not deeper:
        return None
    scales = {Fraction(real - real_low, copy - low) for copy, real in deeper}
    step = math.gcd(*(copy - low for copy, _ in deeper))
    width = real_low + (len(indent) - low) * min(scales)
    if len(scales) > 1 or min(scales) < 0 or (len(indent) - low) % step or width < 0:
        return None
    return ours.pop() * int(width)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _end(line: str) -> str:
    return line[len(line.rstrip()) :] if line.strip() else ""
