"""A session in the panel of a version 1 client."""

import anyio

from dsh_acp.acp import pickers
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.panel import Panel
from dsh_acp.acp.v1.buffers import Buffers
from dsh_acp.acp.v1.view import ViewV1
from dsh_acp.kernel import Context
from dsh_acp.seams.commands import CommandsChanged
from dsh_acp.seams.data import Json
from dsh_acp.seams.editor import Editor
from dsh_acp.seams.events import ToolCalled
from dsh_acp.seams.options import Options
from dsh_acp.seams.peer import Peer

# Zed drops what comes right after the reply that opens a session, and then refuses every command.
ANNOUNCE_AFTER_SECONDS = 0.1


class PanelV1(Panel):
    view = ViewV1
    sees_unprompted_turns = False

    def __init__(self, ctx: Context, peer: Peer, traits: Traits) -> None:
        super().__init__(ctx, peer, traits)
        self._announcing = True  # nothing is announced until `begin`
        self._prompted = False
        ctx.on(CommandsChanged)(lambda _: self._announce_soon())
        if traits.files:
            ctx.provide(Editor, Buffers(peer, traits, self.session.id))

    def begin(self, *, replay: bool) -> Json:
        self.feed.begin(replay=replay)
        self._announcing = False
        self._announce_soon()
        return {"configOptions": self.config_options(), **pickers.modes(self.scope[Options])}

    def config_options(self) -> list[Json]:
        return pickers.config_options(self.scope[Options], key="id")

    def note_prompt(self) -> None:
        if not self._prompted:
            self._prompted = True
            self._announce()

    def _about(self, card: ToolCalled, note: str) -> Json:
        return {"toolCall": ViewV1(self._traits).whole_card(card, note)}

    def _announce_soon(self) -> None:
        async def announce() -> None:
            await anyio.sleep(ANNOUNCE_AFTER_SECONDS)
            self._announcing = False
            self._announce()

        if not self._announcing:
            self._announcing = True
            self._ctx.spawn(announce)

    def _announce(self) -> None:
        commands = [
            {"name": command.name, "description": command.description}
            | ({"input": {"hint": command.hint}} if command.hint else {})
            for command in pickers.commands(self.scope)
        ]
        self.feed.send(
            {"sessionUpdate": "available_commands_update", "availableCommands": commands}
        )
