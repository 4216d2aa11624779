"""`glob` and `grep`."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.files import Files, not_found
from dsh_acp.seams.markdown import code, name
from dsh_acp.seams.search import Match, Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError, Tools
from dsh_plugins.tools.search import report, unsaved

needs = (Tools, Files, Search, Session)

MAX_SECONDS = 60
# Each search holds several file descriptors, and macOS gives a process only 256.
MAX_AT_ONCE = 4

NOTHING = "Nothing found. Ignored files are searched only if you give their path."
NOT_UTF_8 = "(Some of this is not UTF-8, so those bytes cannot be shown.)"

Count = Annotated[int, Meta(ge=0)]


def apply(ctx: Context) -> None:
    tools, files, search, session = ctx[Tools], ctx[Files], ctx[Search], ctx[Session]
    slots = anyio.Semaphore(MAX_AT_ONCE)

    def searching(title: str, place: Path, find: Callable[[bool], Awaitable[str]]) -> Intent:
        """`find` is told whether the place is a folder."""

        async def run() -> str:
            async with slots:
                entry = await files.stat(await files.resolve(place))
                if entry is None:
                    raise ToolError(await not_found(files, place))
                if entry.kind not in ("file", "folder"):
                    raise ToolError(f"Not a regular file or a folder: {place}")
                with anyio.move_on_after(MAX_SECONDS):
                    found = await find(entry.kind == "folder") or NOTHING
                    return f"{found}\n{NOT_UTF_8}" if re.search("[\udc80-\udcff]", found) else found
            raise ToolError(f"The search took over {MAX_SECONDS} s. Narrow it.")

        return Intent(title, run, reads=(place,))

    def where(place: Path) -> str:
        return "" if place == session.cwd else f" in {name(session.label(place))}"

    @tools.add(ctx, kind="search")
    async def glob(pattern: str, path: str = ".") -> Intent:
        """Find files by a glob such as `src/**/*.{ts,tsx}`. Ignored files are left out."""
        given = session.path(path)
        folder, rest = narrowed(given, pattern)

        async def find(is_folder: bool) -> str:
            if not is_folder:
                raise ToolError(f"Not a folder: {folder}")
            is_unreadable = await ctx.collect(Unreadable())
            found = await search.glob(rest, folder, report.MAX_COUNTED)
            exact = folder / rest.removeprefix("/")
            if exact not in found and (entry := await files.stat(exact)) and entry.kind == "file":
                found.insert(0, exact)  # it is ignored
            paths = [path for path in found if not is_unreadable(path)]
            return report.listing(list(map(session.label, paths)), "files", len(paths))

        return searching(f"Find {code(pattern)}{where(given)}", folder, find)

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
        expression = f"(?s){pattern}" if multiline else pattern
        if ignore_case:
            expression = f"(?i){expression}"
        if only_matching and (multiline or context or before or after):
            raise ToolError("`only_matching` cannot go with `multiline` or with context lines.")

        async def find(is_folder: bool) -> str:
            is_unreadable = cache(await ctx.collect(Unreadable()))
            found = await search.grep(expression, place, names, report.MAX_COUNTED)
            texts = await unsaved.texts(ctx, place, is_folder, names)
            found = await unsaved.merged(found, texts, expression)
            matches = [match for match in found if not is_unreadable(match.path)]
            if output_mode == "content" and only_matching:
                return await report.parts(ctx, matches, expression, head_limit)
            if output_mode == "content":
                around = before or context, after or context
                return await report.lines(ctx, matches, expression, around, head_limit, texts)
            return by_file(matches, output_mode == "count", head_limit)

        return searching(f"Search for {code(pattern)}{where(given)}", place, find)

    def by_file(matches: list[Match], with_counts: bool, limit: int) -> str:
        counts = Counter(match.path for match in matches)
        rows = [
            f"{session.label(path)}:{count}" if with_counts else session.label(path)
            for path, count in counts.items()
        ]
        return report.listing(rows, "files", len(matches), limit)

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
