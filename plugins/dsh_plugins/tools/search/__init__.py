"""`glob` and `grep`."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams.boundary import Boundary, Unreadable
from dsh_acp.seams.files import Files, not_found
from dsh_acp.seams.markdown import code, name
from dsh_acp.seams.search import Match, Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, Result, ToolError, Tools
from dsh_plugins.tools.search import report, unsaved

needs = (Boundary, Tools, Files, Search, Session)

MAX_SECONDS = 60
# Each search holds several file descriptors, and macOS gives a process only 256.
MAX_AT_ONCE = 4

NOTHING = "Nothing found. Ignored files are searched only if you give their path."
NOT_UTF_8 = "(Some of this is not UTF-8, so those bytes cannot be shown.)"

_UNDECODED = re.compile("[\udc80-\udcff]")

Count = Annotated[int, Meta(ge=0)]


async def _whole(rows: report.Rows) -> list[str]:
    return [_UNDECODED.sub("\ufffd", row) for row in await rows(True)]


def apply(ctx: Context) -> None:
    tools, files, search, session = ctx[Tools], ctx[Files], ctx[Search], ctx[Session]
    slots = anyio.Semaphore(MAX_AT_ONCE)

    def searching(
        title: str, place: Path, others: list[Path], find: Callable[[bool], Awaitable[report.Rows]]
    ) -> Intent:
        """`find` is told whether the place is a folder."""

        async def run() -> Result:
            async with slots:
                first = next(iter(await existing([place, *others])), place) if others else place
                entry = await files.stat(await files.resolve(first))
                if entry is None:
                    raise ToolError(await not_found(files, place))
                if entry.kind not in ("file", "folder"):
                    raise ToolError(f"Not a regular file or a folder: {place}")
                with anyio.move_on_after(MAX_SECONDS):
                    rows = await find(entry.kind == "folder")
                    found = "\n".join(await rows(False)) or NOTHING
                    if _UNDECODED.search(found):
                        found += f"\n{NOT_UTF_8}"
                    return Result.with_data(found, lambda: _whole(rows))
            raise ToolError(f"The search took over {MAX_SECONDS} s. Narrow it.")

        return Intent(title, run, reads=(place, *others))

    def other_roots(place: Path) -> list[Path]:
        """A search of the workspace covers the editor's other folders too, but never a home."""
        roots = dict.fromkeys(ctx[Boundary].workspace) if place == session.cwd else {}
        others = (root for root in roots if not root.is_relative_to(session.cwd))
        return [
            root for root in others if not session.cwd.is_relative_to(root) and root != Path.home()
        ]

    async def existing(places: list[Path]) -> list[Path]:
        """A folder that a glob names may be in only one of the roots."""
        if len(places) == 1:
            return places
        return [place for place in dict.fromkeys(places) if await files.stat(place)]

    def where(place: Path) -> str:
        return "" if place == session.cwd else f" in {name(session.label(place))}"

    @tools.add(ctx, kind="search")
    async def glob(pattern: str, path: str = ".") -> Intent:
        """Find files by a glob such as `src/**/*.{ts,tsx}`. Ignored files are left out."""
        given = session.path(path)
        folder, rest = narrowed(given, pattern)
        others = [narrowed(root, pattern)[0] for root in other_roots(given)]

        async def find(is_folder: bool) -> report.Rows:
            if not is_folder:
                raise ToolError(f"Not a folder: {folder}")
            is_unreadable = await ctx.collect(Unreadable())
            found: list[Path] = []
            for top in await existing([folder, *others]):
                found += await search.glob(rest, top, report.MAX_COUNTED - len(found))
            exact = folder / rest.removeprefix("/")
            if exact not in found and (entry := await files.stat(exact)) and entry.kind == "file":
                found.insert(0, exact)  # it is ignored
            paths = [path for path in found if not is_unreadable(path)]

            async def rows(is_whole: bool) -> list[str]:
                names = list(map(session.label, paths))
                return report.listing(names, "files", len(found), 0, is_whole)

            return rows

        return searching(f"Find {code(pattern)}{where(given)}", folder, others, find)

    @tools.add(ctx, kind="search")
    async def grep(
        pattern: str,
        path: str = ".",
        include: str | None = None,
        output_mode: Literal["content", "files_with_matches", "count"] = "content",
        ignore_case: bool = False,
        multiline: bool = False,
        only_matching: bool = False,
        context: Count = 0,
        before: Count = 0,
        after: Count = 0,
        head_limit: Count = 0,
    ) -> Intent:
        """Find the lines that match a regular expression, in files that match the glob `include`.
        Ignored files are left out."""
        given = session.path(path)
        place, names = narrowed(given, include) if include else (given, None)
        others = [narrowed(root, include or "")[0] for root in other_roots(given)]
        expression = f"(?s){pattern}" if multiline else pattern
        if ignore_case:
            expression = f"(?i){expression}"
        if only_matching and (multiline or context or before or after):
            raise ToolError("`only_matching` cannot go with `multiline` or with context lines.")

        async def find(is_folder: bool) -> report.Rows:
            is_unreadable = cache(await ctx.collect(Unreadable()))
            found: list[Match] = []
            for top in await existing([place, *others]):
                found += await search.grep(expression, top, names, report.MAX_COUNTED - len(found))
            texts = await unsaved.texts(ctx, place, is_folder, names)
            found = await unsaved.merged(found, texts, expression)
            matches = [match for match in found if not is_unreadable(match.path)]
            if output_mode == "content" and only_matching:
                return partial(report.parts, ctx, matches, expression, head_limit)
            if output_mode == "content":
                around = before or context, after or context
                return partial(report.lines, ctx, matches, expression, around, head_limit, texts)
            return partial(by_file, matches, output_mode == "count", head_limit)

        return searching(f"Search for {code(pattern)}{where(given)}", place, others, find)

    async def by_file(
        matches: list[Match], with_counts: bool, limit: int, is_whole: bool
    ) -> list[str]:
        counts = Counter(match.path for match in matches)
        rows = [
            f"{session.label(path)}:{count}" if with_counts else session.label(path)
            for path, count in counts.items()
        ]
        return report.listing(rows, "files", len(matches), limit, is_whole)

    def narrowed(folder: Path, pattern: str) -> tuple[Path, str]:
        """The deepest folder that a glob names, and the rest of the glob.

        Searching from there is quicker, and finds what is in it even if the folder is ignored.
        """
        pattern = pattern.removeprefix(f"{folder}/")
        if folder != session.cwd:  # models repeat `path` in the glob
            pattern = pattern.removeprefix(f"{session.label(folder)}/")
        named = re.match(r"[^*?\[{!,\\]*/(?=.)", pattern)
        if not named:
            return folder, pattern
        start = named[0] if named[0].startswith("~/") else str(folder / named[0])
        return session.path(start), f"/{pattern[named.end() :]}"
