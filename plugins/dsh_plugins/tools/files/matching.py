"""Finding the place that a model means, when its text is not quite the file's.

Lines are compared folded: without the white space at their ends, and with one kind of quote. The
change is made only if exactly one place fits. Numbers before the lines are taken for line numbers
only if that place has them.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise

from dsh_acp.lib import text
from dsh_acp.seams.tools import ToolError
from dsh_plugins.tools.files.style import QUOTES, restyled

_LINE_NUMBER = re.compile(r" *(\d{1,9})(?:(\t|→)|([:|]) ?|$)")
_WORD_PAIR = re.compile(r"\w\w")


class Lines:
    """A file's lines, and a way to search them folded."""

    def __init__(self, whole: str) -> None:
        self.raw = whole.split("\n")
        self.folded = f"\n{fold(whole)}\n"
        self._starts = [0, *accumulate(len(line) + 1 for line in self.raw)]

    def start(self, index: int) -> int:
        return self._starts[index]

    def find(self, needle: str) -> Iterator[tuple[int, int]]:
        """Where each match is in `folded`, and the line that its first character belongs to.
        A line feed belongs to the line after it."""
        at, counted, line = self.folded.find(needle), 0, -1
        while at >= 0:
            line += self.folded.count("\n", counted, at + 1)
            counted = at + 1
            yield at, line
            at = self.folded.find(needle, at + 1)


def fold(lines: str) -> str:
    for quote in QUOTES:
        lines = lines.replace(quote, '"')
    return "\n".join(map(str.strip, lines.split("\n")))


def replace(data: bytes, old: str, new: str, everywhere: bool) -> tuple[bytes, bool]:
    """The file's new bytes, and whether `old` matched exactly."""
    document = text.Document(data)
    if not old.strip() or old == new or text.plain(old) in document.text:
        return text.replace(data, old, new, everywhere), True
    old, new = (text.plain(side).replace("\r", "\n") for side in (old, new))
    lines = Lines(document.text)
    span = _only_place(lines, old, new, whole_lines=False) or _numbered_place(lines, old, new)
    if span is None:
        hint = text.closest(document.text, old)
        raise ToolError(f"The text to replace was not found as it is. Copy it exactly.{hint}")
    return document.changed([span]), False


def _only_place(lines: Lines, old: str, new: str, whole_lines: bool) -> text.Span | None:
    old_lines, new_lines = old.split("\n"), new.split("\n")
    for edge in (0, -1):  # blank lines around both texts say nothing about the place
        while old_lines[1:] and new_lines[1:] and not (old_lines[edge] + new_lines[edge]).strip():
            del old_lines[edge], new_lines[edge]
    first, last = old_lines[0], old_lines[-1]
    if not old.strip() or last.isspace():
        return None
    # White space at an end of the text is a claim that the line ends there.
    before = "\n" if first.strip() and (whole_lines or old[0].isspace()) else ""
    after = "\n" if last and (whole_lines or old[-1].isspace()) else ""
    body = fold("\n".join(old_lines))
    needle = before + body + after
    found = list(islice(lines.find(needle), 2))
    if len(found) > 1:
        raise ToolError(
            "The text to replace was not found as it is, and several places are like it, such as "
            f"lines {found[0][1] + 1} and {found[1][1] + 1}. Copy it exactly, with more lines."
        )
    if not found:
        return None
    start = found[0][0] + len(before)
    end = start + len(body)
    if any(_WORD_PAIR.fullmatch(lines.folded, at - 1, at + 1) for at in (start, end)):
        return None
    return _span(lines, start, end, old_lines, new_lines)


def _span(lines: Lines, start: int, end: int, old: list[str], new: list[str]) -> text.Span | None:
    """The change to the real text, for a match that was found in the folded text."""

    def unfolded(at: int) -> tuple[int, int, int]:
        """The line, its indentation's length, and the column after that."""
        index = lines.folded.count("\n", 0, at) - 1
        raw = lines.raw[index]
        return index, len(raw) - len(raw.lstrip()), at - lines.folded.rfind("\n", 0, at) - 1

    top, top_indent, top_column = unfolded(start)
    bottom, bottom_indent, bottom_column = unfolded(end)
    actual = lines.raw[top : bottom + 1]
    right = bottom_indent + bottom_column if old[-1] else 0
    left = top_indent + top_column if top_column else 0
    if not old[0].strip():
        left = len(actual[0])
    actual[-1] = actual[-1][:right]
    actual[0] = actual[0][left:]
    changed = restyled(old, new, actual, begins_a_line=not top_column)
    if changed is None:
        return None
    return lines.start(top) + left, lines.start(bottom) + right, "\n".join(changed)


def _numbered_place(lines: Lines, old: str, new: str) -> text.Span | None:
    """The change, if the model copied the old lines with their numbers."""
    copied = old.strip("\n").split("\n")
    prefixes = [match for line in copied if (match := _LINE_NUMBER.match(line))]
    numbers = [int(prefix[1]) for prefix in prefixes]
    if len(numbers) < len(copied) or any(b != a + 1 for a, b in pairwise(numbers)):
        return None
    actual = lines.raw[numbers[0] - 1 : numbers[-1]]
    if fold(_unnumbered("\n".join(copied))) != fold("\n".join(actual)):
        return None
    separators = {"", *map(_separator, prefixes)}

    def number_of(line: str) -> int | None:
        match = _LINE_NUMBER.match(line)
        return int(match[1]) if match and _separator(match) in separators else None

    new_numbers = [number_of(line) for line in new.split("\n") if line]
    if any(number is not None for number in new_numbers):
        possible = range(numbers[0], numbers[-1] + len(new_numbers) + 1)
        may_be_data = any(number_of(line) is not None for line in actual)
        if may_be_data or new_numbers[0] != numbers[0] or not set(new_numbers) <= set(possible):
            return None
        new = _unnumbered(new)
    return _only_place(lines, _unnumbered(old), new, whole_lines=True)


def _separator(prefix: re.Match[str]) -> str:
    return prefix[2] or prefix[3] or ""


def _unnumbered(lines: str) -> str:
    return "\n".join(_LINE_NUMBER.sub("", line, count=1) for line in lines.split("\n"))
