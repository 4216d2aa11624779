"""What a search found, as the model reads it. A result that is cut says how much there is."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.files import Files
from dsh_acp.seams.search import Match
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError

DEFAULT_RESULTS = 200
MAX_COUNTED = 100_000
MAX_COLUMNS = 300
MAX_CHARACTERS = 40_000


Rows = Callable[[bool], Awaitable[list[str]]]
"""Gives what was found: cut to size for the model, or whole, if told so, for a program."""


def listing(rows: Sequence[str], what: str, found: int, limit: int, is_whole: bool) -> list[str]:
    """`found` is how many things the search gave, of which it stops at `MAX_COUNTED`."""
    if is_whole:
        _require_all(found)
        return list(rows[: limit or None])
    shown, size = [], 0
    for row in rows[: limit or DEFAULT_RESULTS]:
        size += len(row)
        if size > MAX_CHARACTERS:
            break
        shown.append(row)
    return [*shown, *_total(len(shown), len(rows), what, found)]


def _require_all(found: int) -> None:
    if found >= MAX_COUNTED:
        raise ToolError(f"The search stopped early, at {MAX_COUNTED} results. Narrow it.")


async def lines(
    ctx: Context,
    matches: list[Match],
    pattern: str,
    around: tuple[int, int],
    limit: int,
    unsaved: Mapping[Path, str],
    is_whole: bool,
) -> list[str]:
    """The matches as grep prints them: `path:7:` before a match, `path-8-` before context."""
    rows: list[str] = []
    shown = size = 0
    if is_whole:
        _require_all(len(matches))
    most = limit or (None if is_whole else DEFAULT_RESULTS)
    for path, group in groupby(matches[:most], key=lambda match: match.path):
        name, texts = ctx[Session].label(path), {match.line: match.text for match in group}
        whole: list[str] = []
        if any(around):
            with suppress(OSError):  # it is too large, or gone: the matches alone will do
                content = unsaved.get(path) or text.decode(await ctx[Files].read_saved(path))
                whole = content.removesuffix("\n").split("\n")
        last = -1
        for number in _numbers(list(texts), around, len(whole)):
            if any(around) and rows and number != last + 1:
                rows.append("--")
            if number in texts:
                line = texts[number] if is_whole else await _matched_part(texts[number], pattern)
                rows.append(f"{name}:{number}:{line}")
                shown += 1
            else:
                line = redact(whole[number - 1])
                rows.append(f"{name}-{number}-{line if is_whole else _part(line, 0)}")
            last, size = number, size + len(rows[-1])
            if size > MAX_CHARACTERS and not is_whole:
                total = f"{shown} of {len(matches)} matching lines are shown"
                return [*rows, f"(Cut here: {total}. Narrow the search.)"]
    if is_whole:
        return rows
    return [*rows, *_total(shown, len(matches), "matching lines", len(matches))]


async def parts(
    ctx: Context, matches: list[Match], pattern: str, limit: int, is_whole: bool
) -> list[str]:
    """The matched text alone, as `grep -o` prints it."""
    import regex

    def rows() -> list[str]:
        compiled = regex.compile(pattern)
        return [
            f"{ctx[Session].label(match.path)}:{match.line}:"
            + (found[0] if is_whole else _part(found[0], 0))
            for match in matches
            for found in compiled.finditer(redact(match.text), timeout=1)
            if found[0]
        ]

    try:
        found = await run_sync(rows, abandon_on_cancel=True)
        return listing(found, "matches", len(matches), limit, is_whole)
    except (regex.error, TimeoutError) as error:
        raise ToolError(f"This pattern works only without `only_matching`: {error}") from None


def _numbers(matched: list[int], around: tuple[int, int], count: int) -> list[int]:
    numbers, (before, after), reached = set(matched), around, 0
    for line in matched:
        numbers.update(range(max(reached + 1, line - before), min(count, line + after) + 1))
        reached = line + after
    return sorted(numbers)


def _total(shown: int, total: int, what: str, found: int) -> list[str]:
    if found >= MAX_COUNTED:
        return [f"(The search stopped early, at {total} {what}. There are more: narrow it.)"]
    return [f"({shown} of {total} {what} are shown. Narrow the search.)"] if shown < total else []


async def _matched_part(line: str, pattern: str) -> str:
    if len(line) <= MAX_COLUMNS:
        return line
    line = redact(line)  # before it is cut
    import regex  # unlike `re`, it can give up on a pattern that would take for ever

    try:
        match = await run_sync(lambda: regex.search(pattern, line, timeout=1, concurrent=True))
    except (regex.error, TimeoutError):
        match = None
    return _part(line, max(0, match.start() - MAX_COLUMNS // 3) if match else 0)


def _part(line: str, start: int) -> str:
    opening = f"[from column {start + 1}] …" if start else ""
    closing = "…" if len(line) > start + MAX_COLUMNS else ""
    return f"{opening}{line[start : start + MAX_COLUMNS]}{closing}"
