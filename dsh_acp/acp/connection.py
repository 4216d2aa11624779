"""One client, and the sessions it has open. What is here holds in every version of the protocol."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dsh_acp.acp import params
from dsh_acp.acp.clients import Traits
from dsh_acp.kernel import Context, Scope
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.data import Json
from dsh_acp.seams.peer import NOT_FOUND, Peer, RpcError
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import NoSuchSession, Store

Methods = dict[str, tuple[type[params.Params], Callable[[Any], Awaitable[Json | None]]]]


class Connection:
    def __init__(self, ctx: Context, peer: Peer) -> None:
        self.ctx, self.peer = ctx, peer
        self.traits = Traits()
        self._open: dict[str, Scope] = {}

    def shared_methods(self) -> Methods:
        return {
            "session/list": (params.Listing, self.list),
            "session/cancel": (params.About, self.cancel),
            "session/close": (params.About, self.close),
            "session/delete": (params.About, self.delete),
        }

    def scope(self, id: str) -> Scope:
        if id not in self._open:
            raise RpcError(NOT_FOUND, f"Session `{id}` is not open. Load or resume it first.")
        return self._open[id]

    async def open(self, opening: Opening, attach: Callable[[Context], None]) -> Scope:
        if opening.id and opening.id in self._open:
            if not self._open[opening.id][Session].transcript.prefix:
                return self._open[opening.id]  # it may have no log to come back from yet
            await self.close(params.About(opening.id))
        scope = await self.ctx[Sessions].open(opening, attach)
        self._open[scope[Session].id] = scope
        return scope

    async def list(self, asked: params.Listing) -> Json:
        cwd = Path(asked.cwd) if asked.cwd else None
        summaries, cursor = self.ctx[Store].page(cwd, asked.cursor)
        sessions = [
            {
                "sessionId": summary.header.id,
                "cwd": asked.cwd or summary.header.cwd,
                "title": summary.title or "Untitled",
                "updatedAt": datetime.fromtimestamp(summary.updated / 1000, UTC).isoformat(),
            }
            for summary in summaries
        ]
        return {"sessions": sessions} | ({"nextCursor": cursor} if cursor else {})

    async def cancel(self, about: params.About) -> None:
        self.scope(about.session_id)[Agent].cancel()

    async def close(self, about: params.About) -> None:
        if scope := self._open.pop(about.session_id, None):
            await scope.close()

    async def delete(self, about: params.About) -> None:
        await self.close(about)
        with suppress(NoSuchSession):  # it never had a prompt, or is already gone
            self.ctx[Store].delete(about.session_id)

    async def close_all(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()
