"""`grep` in the editor's unsaved text, which ripgrep cannot see.

Editors do not list their unsaved files, so this covers those that have been read.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.seams.files import Files
from dsh_acp.seams.search import Match, Search
from dsh_acp.seams.tools import ToolError
from dsh_plugins.tools.search.report import MAX_COUNTED


async def texts(ctx: Context, place: Path, is_folder: bool, include: str | None) -> dict[Path, str]:
    """The text of each unsaved file that the search covers."""
    files = ctx[Files]
    paths = [path for path in await files.unsaved() if path.is_relative_to(place)]
    if paths and is_folder:
        covered = set(await ctx[Search].glob(include or "*", place, MAX_COUNTED))
        paths = [p for p in paths if p in covered or not (include or await files.stat(p))]
    found = {}
    for path in paths:
        with suppress(OSError):  # it is gone or in conflict, so the disk has the last word
            found[path] = text.decode(await files.read(path))
    return found


async def merged(on_disk: list[Match], unsaved: Mapping[Path, str], pattern: str) -> list[Match]:
    """The matches, with those in the unsaved texts in place of their saved files'."""
    if not unsaved:
        return on_disk
    import regex

    def matches_in(path: Path) -> Iterator[Match]:
        whole = unsaved[path].removesuffix("\n")
        lines, compiled = whole.split("\n"), regex.compile(pattern, regex.MULTILINE)
        if compiled.flags & regex.DOTALL:
            spans = (found.span() for found in compiled.finditer(whole, timeout=1))
            ends = ((whole.count("\n", 0, a), whole.count("\n", 0, b - 1)) for a, b in spans if b)
            hits = sorted({n for first, last in ends for n in range(first, last + 1)})
        else:
            hits = [n for n, line in enumerate(lines) if compiled.search(line, timeout=1)]
        return (Match(path, n + 1, lines[n]) for n in hits)

    def search() -> list[Match]:
        kept = [match for match in on_disk if match.path not in unsaved]
        return sorted([*kept, *(match for path in unsaved for match in matches_in(path))])

    try:
        return await run_sync(search, abandon_on_cancel=True)
    except (regex.error, TimeoutError) as error:
        raise ToolError(f"This pattern cannot be used on unsaved text: {error}") from None
