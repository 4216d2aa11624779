"""A session in the panel of a version 1 client."""

from dsh_acp.acp import pickers
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.panel import Panel
from dsh_acp.acp.v1.buffers import Buffers
from dsh_acp.acp.v1.view import ViewV1
from dsh_acp.kernel import Context
from dsh_acp.seams.data import Json
from dsh_acp.seams.editor import Editor
from dsh_acp.seams.events import ToolCalled
from dsh_acp.seams.options import Options
from dsh_acp.seams.peer import Peer


class PanelV1(Panel):
    view = ViewV1
    sees_unprompted_turns = False
    # Zed drops what comes right after the reply that opens a session, and then refuses commands.
    announce_after_seconds = 0.1

    def __init__(self, ctx: Context, peer: Peer, traits: Traits) -> None:
        super().__init__(ctx, peer, traits)
        self._prompted = False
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

    def _commands(self) -> list[Json]:
        return [
            {"name": command.name, "description": command.description}
            | ({"input": {"hint": command.hint}} if command.hint else {})
            for command in pickers.commands(self.scope)
        ]
