"""One client, and the sessions it has open. What is here holds in every version of the protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec.structs import replace

from dsh_acp import __version__
from dsh_acp.acp import params
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.feed import Feed
from dsh_acp.acp.panel import Panel
from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.peer import BAD_PARAMS, NOT_FOUND, Body, Peer, RpcError
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.options import Options
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import NoSuchSession, Store

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared

Methods = dict[str, tuple[type[params.Params], Callable[[Any], Awaitable[Body | None]]]]
P = TypeVar("P", bound=Panel)

INFO: shared.Implementation = {"name": "dsh-acp", "version": __version__}
SESSION_EXTRAS: shared.SessionExtras = {
    "fork": {},
    "delete": {},
    "additionalDirectories": {},
    "systemPrompt": {},
}


class AcpConnection(ABC, Generic[P]):
    panel_kind: type[P]

    def __init__(self, ctx: Context, peer: Peer) -> None:
        self.ctx, self.peer = ctx, peer
        self.traits = Traits()
        self.panels: dict[str, P] = {}
        self._cursors: set[str] = set()
        """Those that `session/list` has given out."""
        self.methods: Methods = {
            "session/new": (params.Open, self.new),
            "session/fork": (params.Fork, self.fork),
            "session/list": (params.Listing, self.listing),
            "session/set_config_option": (params.SetOption, self.set_option),
            "session/cancel": (params.SessionParams, self.cancel),
            "session/close": (params.SessionParams, self.close),
            "session/delete": (params.SessionParams, self.delete),
            **self.own_methods(),
        }

    @abstractmethod
    def own_methods(self) -> Methods:
        """The methods that differ between versions of the protocol."""

    def panel(self, id: str) -> P:
        if id not in self.panels:
            self._refuse_a_subagent(id)
            message = f"Session `{id}` is not open. Load or resume it first."
            raise RpcError(NOT_FOUND, message, {"sessionId": id})
        return self.panels[id]

    def _refuse_a_subagent(self, id: str) -> None:
        if any(id in panel.feed.shown_children for panel in self.panels.values()):
            raise RpcError(BAD_PARAMS, f"Session `{id}` is a subagent. It can only be cancelled.")

    def feed(self, id: str) -> Feed:
        """The feed of an open session, or of a subagent that is running in one."""
        for panel in self.panels.values():
            for feed in panel.feed.family():
                if feed.session.id == id:
                    return feed
        return self.panel(id).feed

    async def open(self, opening: Opening) -> P:
        if opening.id:
            self._refuse_a_subagent(opening.id)
        if opening.id in self.panels:
            panel = self.panels[opening.id]
            panel.session.header.check_folder(opening.cwd)
            # Without a request it may have no log to come back from.
            if panel.scope[Agent].busy or not panel.session.transcript.prefix:
                return panel
            await self.close(params.SessionParams(panel.session.id))

        def attach(ctx: Context) -> None:
            ctx.provide(self.panel_kind, self.panel_kind(ctx, self.peer, self.traits))

        panel = (await self.ctx[Sessions].open(opening, attach))[self.panel_kind]
        self.panels[panel.session.id] = panel
        return panel

    async def new(self, asked: params.Open) -> shared.Created:
        panel = await self.open(replace(asked.opening(), keeps_its_id=True))
        return {"sessionId": panel.session.id, **panel.begin(replay=False)}

    async def fork(self, asked: params.Fork) -> shared.Created:
        if asked.cursor_id is not None:
            raise RpcError(BAD_PARAMS, "This agent issued no such `cursorId`. Fork without one.")
        self._refuse_a_subagent(asked.session_id)
        try:
            id = await self.ctx[Sessions].fork(asked.session_id)
        except NoSuchSession:
            if asked.session_id not in self.panels:
                raise
            return await self._fork_without_a_log(asked)
        try:
            panel = await self.open(asked.opening(id))
        except Failure:
            self.ctx[Sessions].delete(id)
            raise
        return {"sessionId": id, **panel.begin(replay=False)}

    async def _fork_without_a_log(self, asked: params.Fork) -> shared.Created:
        """Fork a session that has had no prompt, by opening a new one with the same options."""
        original = self.panels[asked.session_id]
        original.session.header.check_folder(asked.opening().cwd)
        options = original.scope[Options]
        chosen = {id: options.get(id) for id in options.offered if not options.is_automatic(id)}
        panel = await self.open(replace(asked.opening(), keeps_its_id=True))
        for id in sorted(chosen, key=lambda id: id != "preset"):  # which brings the others
            if panel.scope[Options].get(id) != chosen[id] or panel.scope[Options].is_automatic(id):
                await panel.scope[Options].set(id, chosen[id])
        return {"sessionId": panel.session.id, **panel.begin(replay=False)}

    async def listing(self, asked: params.Listing) -> shared.SessionList:
        if asked.cursor and asked.cursor not in self._cursors:
            raise RpcError(BAD_PARAMS, "This agent issued no such `cursor`. List without one.")
        cwd = params.absolute(asked.cwd, "The workspace") if asked.cwd else None
        if cwd and not asked.cursor:
            self.ctx[Sessions].follow(cwd)
        summaries, cursor = self.ctx[Store].page(cwd, asked.cursor)
        sessions: list[shared.SessionInfo] = [
            {
                "sessionId": summary.header.id,
                "cwd": asked.cwd or summary.header.cwd,
                "title": summary.title or "Untitled",
                "updatedAt": datetime.fromtimestamp(summary.updated / 1000, UTC).isoformat(),
            }
            for summary in summaries
        ]
        for info, summary in zip(sessions, summaries, strict=True):
            if summary.header.directories:
                info["additionalDirectories"] = list(summary.header.directories)
        if not cursor:
            return {"sessions": sessions}
        self._cursors.add(cursor)
        return {"sessions": sessions, "nextCursor": cursor}

    async def set_option(self, asked: params.SetOption) -> shared.ConfigOptions:
        panel = self.panel(asked.session_id)
        try:
            await panel.scope[Options].set(asked.config_id, asked.value)
        except Failure as failure:
            raise RpcError(BAD_PARAMS, str(failure)) from None
        return {"configOptions": panel.config_options()}

    async def cancel(self, asked: params.SessionParams) -> None:
        self.feed(asked.session_id).ctx[Agent].cancel()

    async def close(self, asked: params.SessionParams) -> None:
        self._refuse_a_subagent(asked.session_id)
        if asked.session_id in self.panels:
            await self.panels.pop(asked.session_id).scope.close()

    async def delete(self, asked: params.SessionParams) -> None:
        await self.close(asked)
        with suppress(NoSuchSession):  # it never had a prompt, or is already gone
            self.ctx[Sessions].delete(asked.session_id)

    async def close_all(self) -> None:
        while self.panels:
            await self.panels.popitem()[1].scope.close()
