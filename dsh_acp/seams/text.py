"""Files as text, for any tool that shows or edits them.

The model sees plain lines. An edit leaves every byte outside its match alone: a BOM, mixed line
endings, and bytes that are not UTF-8.
"""

import difflib
import heapq
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from itertools import chain, repeat
from pathlib import Path

from dsh_acp.seams.events import Diff
from dsh_acp.seams.tools import ToolError

MAX_PAGE_CHARACTERS = 50_000
MAX_LINE_CHARACTERS = 2000
MAX_WHOLE_DIFF_CHARACTERS = 100_000

_ENDING = re.compile(rb"\r?\n")


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def numbered(data: bytes, offset: int, limit: int) -> str:
    if b"\0" in data[:8000]:
        raise ToolError("This file is binary, or in UTF-16. Use a command to look at it.")
    if not data:
        return "(The file is empty.)"
    lines = decode(data).removesuffix("\n").split("\n")
    if offset > len(lines):
        raise ToolError(f"The file ends at line {len(lines)}.")
    page: list[str] = []
    size = 0
    for number, line in enumerate(lines[offset - 1 : offset - 1 + limit], start=offset):
        if size > MAX_PAGE_CHARACTERS:
            break
        cut = "… (line cut)" * (len(line) > MAX_LINE_CHARACTERS)
        page.append(f"{number}\t{line[:MAX_LINE_CHARACTERS]}{cut}")
        size += len(page[-1])
    if (following := offset + len(page)) <= len(lines):
        page.append(f"(The file has {len(lines)} lines. Read on with offset={following}.)")
    return "\n".join(page)


def replace(data: bytes, old: str, new: str, everywhere: bool = False) -> bytes:
    wanted, replacement = _encode(old), _encode_for(data, new)
    if not wanted or wanted == replacement:
        raise ToolError("The text to replace must be neither empty nor the same as the new text.")
    plain = data.replace(b"\r\n", b"\n")
    starts = [match.start() for match in re.finditer(re.escape(wanted), plain)]
    if not starts:
        raise ToolError(f"The text to replace was not found.{_closest(decode(data), old)}")
    if not everywhere and plain.find(wanted, starts[0] + 1) >= 0:
        raise ToolError(
            f"The text to replace occurs {max(2, len(starts))} times. "
            "Include more of the lines around it, or replace all."
        )
    # Where each CRLF is in `plain`, to map a match back onto the real bytes.
    shrunk = [match.start() - n for n, match in enumerate(re.finditer(b"\r\n", data))]
    pieces, done = [], 0
    for first in starts:
        start, end = (at + bisect_left(shrunk, at) for at in (first, first + len(wanted)))
        pieces += [data[done:start], _with_endings(replacement, data, start, end)]
        done = end
    return b"".join([*pieces, data[done:]])


def insert(data: bytes, after_line: int, text: str) -> bytes:
    ends = [len(BOM_UTF8) * data.startswith(BOM_UTF8), *(m.end() for m in _ENDING.finditer(data))]
    new = _encode_for(data, text).removesuffix(b"\n")
    if 0 <= after_line < len(ends):
        at, new = ends[after_line], new + b"\n"
    elif after_line == len(ends) and ends[-1] < len(data):  # after a last line with no ending
        at, new = len(data), b"\n" + new
    else:
        raise ToolError(f"The file has no line {after_line}.")
    return data[:at] + _with_endings(new, data, at, at) + data[at:]


def rewrite(data: bytes, content: str) -> bytes:
    """`content` as the new bytes of a file, with its BOM and its usual line ending."""
    new = content.encode(errors="replace")
    if data.count(b"\r\n") * 2 > data.count(b"\n"):
        new = _ENDING.sub(b"\r\n", new)
    return BOM_UTF8 + new.removeprefix(BOM_UTF8) if data.startswith(BOM_UTF8) else new


def diff(path: Path, old: bytes | None, new: bytes) -> tuple[Diff, int]:
    """The change as the editor shows it, and its first line. Of a long file, the changed part."""
    if old is None:
        return Diff(str(path), None, decode(new)), 1
    before, after = decode(old).split("\n"), decode(new).split("\n")
    head, start = _same_lines(before, after), 0
    if len(old) + len(new) > MAX_WHOLE_DIFF_CHARACTERS:
        tail = _same_lines(before[head:][::-1], after[head:][::-1])
        start, trim = max(0, head - 3), max(0, tail - 3)
        before, after = (x[start : len(x) - trim] + [""] * (trim > 0) for x in (before, after))
    return Diff(str(path), "\n".join(before), "\n".join(after), start), head + 1


def _same_lines(one: list[str], other: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _encode(text: str) -> bytes:
    return text.replace("\r\n", "\n").encode(errors="replace")


def _encode_for(data: bytes, text: str) -> bytes:
    if not text.isascii() and data.decode(errors="replace").encode() != data:
        raise ToolError("This file is not UTF-8, so only ASCII can be added without damaging it.")
    return _encode(text)


def _with_endings(replacement: bytes, data: bytes, start: int, end: int) -> bytes:
    """Give the new lines the endings of those they replace, else of the line they are on."""
    if b"\n" not in replacement:
        return replacement
    endings = _ENDING.findall(data, start, end)
    if not endings:
        at = data.find(b"\n", end)
        at = at if at >= 0 else data.rfind(b"\n")
        endings = [b"\r\n" if at > 0 and data[at - 1 : at] == b"\r" else b"\n"]
    supply = chain(endings, repeat(endings[-1]))
    return re.sub(b"\n", lambda _: next(supply), replacement)


def _closest(text: str, wanted: str) -> str:
    lines, wanted_lines = text.split("\n"), wanted.strip("\r\n").split("\n")
    index, anchor = max(enumerate(wanted_lines), key=lambda entry: len(entry[1].strip()))
    words, size = set(re.findall(r"\w+", anchor)), len(wanted_lines)

    def shared_words(at: int) -> int:
        return len(words.intersection(re.findall(r"\w+", lines[at])))

    def likeness(start: int) -> float:
        window = " ".join(" ".join(lines[start : start + size]).split())
        return difflib.SequenceMatcher(None, window[:1000], " ".join(wanted.split())[:1000]).ratio()

    # Comparing closely is slow, so only the lines that share the most words get that far.
    starts = [max(0, at - index) for at in heapq.nlargest(20, range(len(lines)), key=shared_words)]
    start = max(starts, key=likeness)
    if likeness(start) < 0.4:
        return ""
    shown = "\n".join(lines[start : start + size])[:MAX_LINE_CHARACTERS]
    return f" The closest place is at line {start + 1}:\n{shown}"
