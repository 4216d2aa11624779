"""Skills and Markdown command files. The model sees a list, and loads a skill when it needs one.

The folders are listed when the session opens and once in a turn. A file's text is read at each use.
"""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.setup_files import Complaints, SetupFiles, WorkspaceFiles
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.commands import Commands, FindCommands
from dsh_acp.seams.events import TurnEnded
from dsh_acp.seams.files import Files
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.setup import FindSetupFiles, SetupFile
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust

if TYPE_CHECKING:
    from dsh_plugins.project.skills.library import Library

needs = (Boundary, Commands, Files, Options, Prompt, Session, Tools, Trust)


class Finder:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._workspace = ctx, WorkspaceFiles(ctx)
        self._library: Library | None = None
        self._looking = anyio.Lock(fast_acquire=True)
        self.stale = True
        # Made before any task that adds to it, so that it is closed only after those have ended.
        self._offer = ctx.branch()
        ctx.effect(self._offer.close)

    async def scan(self) -> list[str]:
        """Bring the commands and the tool up to date. Gives the problems."""
        async with self._looking:
            folders = [top async for top in self.folders()]
            if folders and not self._library:
                from dsh_plugins.project.skills.library import Library

                self._library = Library(self._ctx, self._offer)
            return await self._library.offer(folders) if self._library else []

    async def folders(self) -> AsyncIterator[tuple[SetupFiles, Path]]:
        for files, folder in await self._workspace.setup_folders():
            for name in await files.names(folder):
                if name.lower() in ("commands/", "skills/"):
                    yield files, folder / name


def apply(ctx: Context) -> None:
    finder, complaints = Finder(ctx), Complaints(ctx[Session])
    ctx.on(TurnEnded)(lambda _: setattr(finder, "stale", True))

    @ctx.wrap(Opened)
    async def fill_the_menu(_: Opened, next: Next[None]) -> None:
        await next()
        if not ctx[Session].is_subagent:
            ctx.spawn(finder.scan)

    async def refresh(_: object) -> None:
        if finder.stale:
            complaints.tell_skipped(await finder.scan(), "skill and command")
            finder.stale = False

    ctx.on(FindCommands)(refresh)

    @ctx.wrap(Assemble)
    async def refresh_first(point: Assemble, next: Next[object]) -> object:
        await refresh(point)
        return await next()

    @ctx.on(Checkup)
    async def check(_: Checkup) -> list[Finding]:
        return [Finding("skill", problem, "Fix the file.") for problem in await finder.scan()]

    @ctx.on(FindSetupFiles)
    async def found(_: FindSetupFiles) -> list[SetupFile]:
        return [SetupFile(top, top.name.lower()) async for _, top in finder.folders()]
