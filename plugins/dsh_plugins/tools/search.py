"""`glob` and `grep`."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from dsh_acp.kernel import Context
from dsh_acp.seams.markdown import code, name
from dsh_acp.seams.search import Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError, Tools

needs = (Tools, Search, Session)

MAX_RESULTS = 200
MAX_SECONDS = 60


def apply(ctx: Context) -> None:
    tools, search, session = ctx[Tools], ctx[Search], ctx[Session]

    def searching(title: str, path: str, find: Callable[[Path], Awaitable[list[str]]]) -> Intent:
        place = session.path(path)

        async def run() -> str:
            with anyio.move_on_after(MAX_SECONDS):
                found = await find(place)
                more = ["(There are more. Narrow the search.)"] * (len(found) > MAX_RESULTS)
                return "\n".join(found[:MAX_RESULTS] + more) or "Nothing found."
            raise ToolError(f"The search took over {MAX_SECONDS} s. Narrow it.")

        where = f" in {name(session.label(place))}" * (place != session.cwd)
        return Intent(title + where, run, reads=(place,))

    @tools.add(ctx, kind="search")
    async def glob(pattern: str, path: str = ".") -> Intent:
        """Find files by a glob such as `src/**/*.{ts,tsx}`. Ignored files are left out."""

        async def find(folder: Path) -> list[str]:
            relative = pattern.removeprefix(f"{folder}/")
            return list(map(session.label, await search.glob(relative, folder, MAX_RESULTS + 1)))

        return searching(f"Find {code(pattern)}", path, find)

    @tools.add(ctx, kind="search")
    async def grep(pattern: str, path: str = ".", include: str | None = None) -> Intent:
        """Find the lines that match a regular expression, in files whose name matches the glob
        `include`. Ignored files are left out."""

        async def find(place: Path) -> list[str]:
            matches = await search.grep(pattern, place, include, MAX_RESULTS + 1)
            return [f"{session.label(match.path)}:{match.line}:{match.text}" for match in matches]

        return searching(f"Search for {code(pattern)}", path, find)
