"""Sends a session's log to a client as it grows, and with it the logs of its subagents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from dsh_acp.acp.clients import Traits
from dsh_acp.acp.view import View, with_chunks_joined
from dsh_acp.kernel import Context, Next
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Record, SubagentChanged
from dsh_acp.seams.peer import Peer
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.session import CatchUp, Session
from dsh_acp.seams.store import Store, StoreError
from dsh_acp.seams.subagents import ChildOpened


class Feed:
    def __init__(self, ctx: Context, peer: Peer, traits: Traits, view: type[View]) -> None:
        self.ctx, self.session = ctx, ctx[Session]
        self._peer, self._traits, self._kind = peer, traits, view
        self._view: View | None = None
        self._shown_children: set[str] = set()
        self._children: list[Feed] = []
        ctx.on(Record)(self._show)
        ctx.wrap(CatchUp)(self._catch_up)
        if traits.subagents:
            ctx.on(ChildOpened)(self._follow)

    def begin(self, *, replay: bool) -> None:
        """Start following the log, after showing what is in it if asked to."""
        self._view = self._kind(self._traits, self.session.blob)
        for id, update in self._history(self.session.id, self.session.records, self._view, replay):
            self._peer.notify("session/update", {"sessionId": id, "update": update})

    def send(self, update: Json) -> None:
        if self._view:
            self._peer.notify("session/update", {"sessionId": self.session.id, "update": update})

    def family(self) -> Iterator[Feed]:
        """This feed, and those of the subagents that are running."""
        yield self
        for child in self._children:
            yield from child.family()

    def _history(
        self, id: str, records: Iterable[Record], view: View, replay: bool = True
    ) -> Iterator[tuple[str, Json]]:
        for record in with_chunks_joined(records):
            yield from ((id, update) for update in view.feed(record, live=False) if replay)
            match record.event:
                case SubagentChanged(session=child, ended=None) if (
                    replay and self._traits.subagents and child not in self._shown_children
                ):
                    self._shown_children.add(child)
                    with suppress(StoreError):  # a fork outlives its parent's subagents
                        lines = from_lines(child, self.ctx[Store].read(child)[1])
                        yield from self._history(child, lines, self._kind(self._traits))

    def _show(self, record: Record) -> None:
        if self._view:
            for update in self._view.feed(record, live=True):
                self.send(update)

    def _follow(self, opened: ChildOpened) -> None:
        child = Feed(opened.ctx, self._peer, self._traits, self._kind)
        self._children.append(child)
        opened.ctx.effect(lambda: self._children.remove(child))
        # A subagent that is sent a follow-up opens a second time.
        child.begin(replay=child.session.id not in self._shown_children)
        self._shown_children.add(child.session.id)

    async def _catch_up(self, _: CatchUp, next: Next[None]) -> None:
        await self._peer.keep_pace()
        await next()
