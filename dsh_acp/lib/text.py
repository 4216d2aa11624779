"""Files as text, for any tool that shows or edits them.

A file is UTF-8, or UTF-16 with a BOM. The model sees plain lines. An edit leaves every byte outside
its match alone: a BOM, mixed line endings, and bytes that are not UTF-8.
"""

from __future__ import annotations

import difflib
import hashlib
import re
from bisect import bisect_left
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_acp.lib.secrets import redact
from dsh_acp.seams.events import Diff
from dsh_acp.seams.tools import ToolError

if TYPE_CHECKING:
    from dsh_acp.seams.edits import LineRanges

MAX_PAGE_CHARACTERS = 50_000
MAX_LINE_CHARACTERS = 2000
MAX_WHOLE_DIFF_CHARACTERS = 100_000
MAX_DIFF_CHARACTERS = 300_000

_UTF_16 = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}
_BOM = "\ufeff"
_NOT_UTF_8 = "(This file is not UTF-8. \ufffd stands for bytes that cannot be shown.)"

Span = tuple[int, int, str]
"""The start and the end of a piece of `Document.text`, and what takes its place."""


class Document:
    """A file that is being edited."""

    def __init__(self, data: bytes) -> None:
        self._data, self._encoding = data, _encoding(data)
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        try:
            whole = data.decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise ToolError("This file begins as UTF-16, but is damaged.") from None
        self._bom = _BOM if whole.startswith(_BOM) else ""
        self._saved = whole.removeprefix(_BOM)
        self.text = _with_line_feeds(self._saved)
        """Without the BOM, and with a line feed for every line ending."""

    def changed(self, spans: Iterable[Span]) -> bytes:
        """The file's new bytes. The spans are in order, and do not overlap."""
        saved, is_unicode = self._saved, is_well_encoded(self._data)
        # Where each CRLF is in `text`, to map a span back onto what is saved.
        shrunk = [match.start() - n for n, match in enumerate(re.finditer("\r\n", saved))]
        only_returns = "\r" in saved and "\n" not in saved
        pieces, done = [self._bom], 0
        for first, last, new in spans:
            if not is_unicode and re.search(r"[^\0-\x7f\udc80-\udcff]", new):
                raise ToolError(
                    "This file is not UTF-8, so only ASCII can be added without damaging it."
                )
            start, end = (at + bisect_left(shrunk, at) for at in (first, last))
            if only_returns:
                new = new.replace("\n", "\r")
            elif shrunk:
                new = _with_endings(new, saved, start, end)
            pieces += [saved[done:start], new]
            done = end
        return "".join([*pieces, saved[done:]]).encode(self._encoding, self._errors)


def decode(data: bytes) -> str:
    return _with_line_feeds(data.decode(_encoding(data), errors="replace").removeprefix(_BOM))


def transformed(data: bytes, change: Callable[[str], str]) -> bytes:
    """The file with its text changed. Its encoding, line endings and stray bytes stay."""
    encoding = _encoding(data)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        old = data.decode(encoding, errors)
    except UnicodeDecodeError:  # it only begins as UTF-16, and no tool edits it
        return data
    new = change(old)
    return data if new == old else new.encode(encoding, errors)


def is_binary(data: bytes) -> bool:
    return "\0" in decode(data[:8000])


def is_well_encoded(data: bytes) -> bool:
    """Whether `decode` loses nothing."""
    try:
        data.decode(_encoding(data))
    except UnicodeDecodeError:
        return False
    return True


def plain(text: str) -> str:
    """A model's text as it goes into a `Document`: with line feeds, and no lone surrogates."""
    return text.replace("\r\n", "\n").encode(errors="replace").decode()


def fingerprint(text: str) -> str:
    return hashlib.sha256(plain(text).encode()).hexdigest()


def numbered(data: bytes, offset: int, limit: int) -> str:
    return page_of(data, offset, limit)[0]


def page_of(data: bytes, offset: int, limit: int) -> tuple[str, LineRanges]:
    """Numbered lines for the model, and the lines that they leave out or cut."""
    if is_binary(data):
        raise ToolError("This file is binary. Use a command to look at it.")
    if not data:
        return "(The file is empty.)", ()
    lines = decode(data).removesuffix("\n").split("\n")
    if offset < 0:
        offset = max(1, len(lines) + offset + 1)
    if offset > len(lines):
        raise ToolError(f"The file ends at line {len(lines)}.")
    page: list[str] = []
    size, left_out = 0, [(1, offset - 1)]
    for number, line in enumerate(lines[offset - 1 : offset - 1 + limit], start=offset):
        if size > MAX_PAGE_CHARACTERS:
            break
        if len(line) > MAX_LINE_CHARACTERS:
            line = f"{redact(line)[:MAX_LINE_CHARACTERS]}… (line cut)"  # half a key is not known
            left_out.append((number, number))
        page.append(f"{number}\t{line}")
        size += len(page[-1])
    following = offset + len(page)
    if following <= len(lines):
        page.append(f"(The file has {len(lines)} lines. Read on with offset={following}.)")
    if not is_well_encoded(data):
        page.append(_NOT_UTF_8)
    left_out.append((following, len(lines)))
    return "\n".join(page), tuple((first, last) for first, last in left_out if first <= last)


def replace(data: bytes, old: str, new: str, everywhere: bool = False) -> bytes:
    document, old, new = Document(data), plain(old), plain(new)
    if not old or old == new:
        raise ToolError("The text to replace must be neither empty nor the same as the new text.")
    text = document.text
    first = text.find(old)
    if first < 0:
        raise ToolError(f"The text to replace was not found.{closest(text, old)}")
    if not everywhere and text.find(old, first + 1) >= 0:
        raise ToolError(
            f"The text to replace occurs {max(2, text.count(old))} times. "
            "Include more of the lines around it, or replace all."
        )
    return document.changed((*match.span(), new) for match in re.finditer(re.escape(old), text))


def insert(data: bytes, after_line: int, text: str) -> bytes:
    document, new = Document(data), plain(text).removesuffix("\n")
    size = len(document.text)
    ends = [0, *(match.end() for match in re.finditer("\n", document.text))]
    if 0 <= after_line < len(ends):
        return document.changed([(ends[after_line], ends[after_line], f"{new}\n")])
    if after_line == len(ends) and ends[-1] < size:  # after a last line with no ending
        return document.changed([(size, size, f"\n{new}")])
    raise ToolError(f"The file has no line {after_line}.")


def rewrite(data: bytes, content: str) -> bytes:
    """`content` as the new bytes of a file, with its encoding, BOM and usual line ending."""
    encoding = _encoding(data)
    old = data.decode(encoding, errors="replace")
    if old.count("\r\n") * 2 > old.count("\n"):
        content = re.sub(r"\r?\n", "\r\n", content)
    if old.startswith(_BOM):
        content = _BOM + content.removeprefix(_BOM)
    return content.encode(encoding, errors="replace")


def closest(text: str, wanted: str) -> str:
    """A sentence that shows the lines most like `wanted`, if any are near enough."""
    wanted_lines = wanted.strip("\n").split("\n")
    index, anchor = max(enumerate(wanted_lines), key=lambda entry: len(entry[1].strip()))
    # Comparing closely is slow, so only a few places that have the rarest words get that far.
    words = sorted(dict.fromkeys(re.findall(r"\w+", anchor)), key=len, reverse=True)[:8]
    counts = {word: text.count(word) for word in words}
    rarest = sorted(filter(counts.get, words), key=counts.__getitem__)[:3]
    hits = (hit for word in rarest for hit in islice(re.finditer(re.escape(word), text), 10))
    starts = sorted({_line_start(text, hit.start(), above=index) for hit in hits})

    def window(start: int) -> str:
        lines = text[start : start + MAX_LINE_CHARACTERS].split("\n")
        return "\n".join(lines[: len(wanted_lines)])

    def likeness(start: int) -> float:
        ours, theirs = (" ".join(side.split())[:1000] for side in (window(start), wanted))
        return difflib.SequenceMatcher(None, ours, theirs).ratio()

    start = max(starts, key=likeness, default=None)
    if start is None or likeness(start) < 0.4:
        return ""
    line = text.count("\n", 0, start) + 1
    return f" The closest place is at line {line}:\n{plain(window(start))}"


def diff(path: Path, old: bytes | None, new: bytes) -> tuple[Diff, int]:
    """The change as the editor shows it, and its first line. Of a long file, the changed part."""
    if old is None:
        return Diff(str(path), None, decode(new)), 1
    before, after = decode(old), decode(new)
    if before == after and old != new:  # only the line endings or the BOM differ, so they stay in
        before, after = (data.decode(_encoding(data), errors="replace") for data in (old, new))
    head, tail = shared_ends(before, after)
    line = before.count("\n", 0, head) + 1
    if len(old) + len(new) <= MAX_WHOLE_DIFF_CHARACTERS:
        return Diff(str(path), before, after), line
    start = _line_start(before, head, above=3)
    lead = before[start:head]
    if len(lead) > MAX_LINE_CHARACTERS:
        start = head - MAX_LINE_CHARACTERS
        lead = f"…{before[start:head]}"
    following = before[len(before) - tail :][: MAX_LINE_CHARACTERS + 1]
    trail = "".join(re.findall(r".*\n?", following)[:4])
    if len(trail) > MAX_LINE_CHARACTERS:
        trail += "…"
    shown = [lead + _cut(side[head : len(side) - tail]) + trail for side in (before, after)]
    return Diff(str(path), shown[0], shown[1], before.count("\n", 0, start)), line


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many characters or lines are the same at the beginning, and how many more at the end."""
    head = _shared_length(old, new)
    return head, _shared_length(old[head:][::-1], new[head:][::-1])


def _cut(text: str) -> str:
    left_out, half = len(text) - MAX_DIFF_CHARACTERS, MAX_DIFF_CHARACTERS // 2
    if left_out <= 0:
        return text
    gap = f"[{left_out:,} characters are not shown here, and may hold more changes]"
    return f"{text[:half]}\n{gap}\n{text[-half:]}"


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of the common prefix. Comparing blocks first keeps a long file quick."""
    at, limit = 0, min(len(one), len(other))
    for size in (4096, 1):
        while at + size <= limit and one[at : at + size] == other[at : at + size]:
            at += size
    return at


def _line_start(text: str, at: int, above: int) -> int:
    start = text.rfind("\n", 0, at) + 1
    for _ in range(above):
        start = text.rfind("\n", 0, max(0, start - 1)) + 1
    return start


def _encoding(data: bytes) -> str:
    return _UTF_16.get(data[:2], "utf-8")


def _with_line_feeds(text: str) -> str:
    """A carriage return alone ends a line only in a file that has no other ending."""
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def _with_endings(new: str, saved: str, start: int, end: int) -> str:
    """Give the new lines the endings of those they replace, else of the line they are on."""
    if "\n" not in new:
        return new
    endings = re.findall(r"\r?\n", saved[start:end])
    if not endings:
        at = saved.find("\n", end)
        at = at if at >= 0 else saved.rfind("\n")
        endings = ["\r\n" if at > 0 and saved[at - 1] == "\r" else "\n"]
    supply = chain(endings, repeat(endings[-1]))
    return re.sub("\n", lambda _: next(supply), new)
