"""Shows the model the project's files, and reads those that a request is about.

A small model that must find its own way invents files, or answers from the wrong one. The reads are
ordinary calls, so they have cards and the policy decides them.
"""

from contextlib import suppress
from typing import Annotated

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.lib.wording import capped
from dsh_acp.seams.agent import PreStep
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.edits import FileSeen
from dsh_acp.seams.events import Reminder, StopReason
from dsh_acp.seams.files import Files
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.search import Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools
from dsh_plugins.agent.small import call_for_the_model, relevance, request_of
from dsh_plugins.agent.small.turn import last_failure

needs = (Files, Prompt, Search, Session, Tools)

MAX_FILES = 20_000
MAX_LISTED = 40
MAX_NAMED = 4
MAX_RELATED = 8
LISTING_SECONDS = 5
SEARCH_SECONDS = 2


class Settings(Table, frozen=True):
    max_bytes: Annotated[int, Meta(ge=0)] = 2000
    """How much to read of files that the request does not name."""


class Briefing:
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._settings, self._session = ctx, settings, ctx[Session]

    async def give(self, request: str) -> None:
        names = await self._names()
        listing = Reminder("project files", _listing(names))
        # The standing facts come first, since they are the same in every session and so cached.
        await self._ctx[Prompt].assemble()
        if not self._session.transcript.has_told(listing):
            self._session.append(listing)
        pages = []
        for name in await self._chosen(request, names):
            result = await call_for_the_model(self._ctx, "read", file_path=name)
            if not result.failed:
                pages.append(result.text)
        if pages:  # the likeliest file comes last, where the model attends most
            self._session.append(Reminder("briefing", "\n\n".join(reversed(pages))))

    async def _names(self) -> list[str]:
        is_unreadable = await self._ctx.collect(Unreadable())
        with anyio.move_on_after(LISTING_SECONDS):
            paths = await self._ctx[Search].glob("*", self._session.cwd, MAX_FILES)
            return [self._session.label(path) for path in paths if not is_unreadable(path)]
        names = await self._ctx[Files].names(self._session.cwd)  # the top level will have to do
        return [name for name in names if not is_unreadable(self._session.cwd / name)]

    async def _chosen(self, request: str, names: list[str]) -> list[str]:
        session, search = self._session, self._ctx[Search]
        failure = last_failure(session)
        chosen, related = relevance.named(request, names)[:MAX_NAMED], []
        visible = [name for name in names if not relevance.is_hidden(name)]
        with anyio.move_on_after(SEARCH_SECONDS), suppress(Failure):
            related = await relevance.behind(failure, visible, search, session.cwd)
            related = related or await relevance.related(request, visible, search, session.cwd)
        room = self._settings.max_bytes
        for name in dict.fromkeys([*chosen, *related[:MAX_RELATED]]):
            entry = await self._ctx[Files].stat(session.cwd / name)
            if entry and entry.kind == "file" and (name in chosen or entry.size <= room):
                room -= entry.size
                chosen.append(name)
        # Behind a failure, the code under test matters more than the test that was named.
        first = [name for name in related[:1] if name in chosen and failure]
        ranked = dict.fromkeys([*first, *chosen])
        seen = {event.path for event in session.all(FileSeen)}
        return [name for name in ranked if str(session.cwd / name) not in seen]


def _listing(names: list[str]) -> str:
    """A list of the project's files. A large project gets as many levels as fit."""
    if not names:
        return "The project has no files."
    shown = names
    for depth in (3, 2, 1):
        if len(shown) > MAX_LISTED:
            shown = list(dict.fromkeys(_down_to(name, depth) for name in names))
    return f"The project's files: {', '.join(capped(shown, MAX_LISTED))}".replace("<", "&lt;")


def _down_to(name: str, depth: int) -> str:
    parts = name.split("/")
    return name if len(parts) <= depth else f"{'/'.join(parts[:depth])}/"


def apply(ctx: Context, settings: Settings) -> None:
    briefing, session = Briefing(ctx, settings), ctx[Session]

    @ctx.wrap(PreStep)
    async def brief(step: PreStep, next: Next[StopReason | None]) -> StopReason | None:
        if step.number == 1:
            await briefing.give(request_of(session))
        return await next()
