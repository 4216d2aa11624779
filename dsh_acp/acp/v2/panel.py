"""A session in the panel of a version 2 client, which is told when the agent works or waits."""

from dsh_acp.acp import pickers
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.panel import Panel
from dsh_acp.acp.v2.view import ViewV2
from dsh_acp.kernel import Context
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Prompted, Titled, ToolCalled
from dsh_acp.seams.options import Options
from dsh_acp.seams.peer import Peer


class PanelV2(Panel):
    view = ViewV2
    sees_unprompted_turns = True

    def __init__(self, ctx: Context, peer: Peer, traits: Traits) -> None:
        super().__init__(ctx, peer, traits)
        self.keys = {
            record.event.key: record.seq
            for record in self.session.records
            if isinstance(record.event, Prompted)
        }
        """Where in the log the prompt with each idempotency key is."""
        self._questions = 0

    def begin(self, *, replay: bool) -> Json:
        self.feed.begin(replay=replay)
        if replay:
            self.feed.send({"sessionUpdate": "replay_complete"})
        self._announcing = False
        return {"configOptions": self.config_options(), "availableCommands": self._commands()}

    def config_options(self) -> list[Json]:
        return pickers.config_options(self.scope[Options], key="configId")

    def show_title(self) -> None:
        update = {"sessionUpdate": "session_info_update"}
        titled = self.session.last(Titled)
        if titled:
            update["title"] = titled.title
        self.feed.send(update)

    def show_state(self) -> None:
        at_work = "requires_action" if self._questions else "running"
        state = at_work if self.session.transcript.in_turn else "idle"
        self.feed.send({"sessionUpdate": "state_update", "state": state})

    def _about(self, card: ToolCalled, note: str) -> Json:
        # The client has the card, and the subject only points to it.
        subject = {"type": "tool_call", "toolCall": {"toolCallId": card.id}}
        return {"title": card.title, "subject": subject} | ({"description": note} if note else {})

    async def _put(self, method: str, question: Json) -> Json:
        self._questions += 1
        self.show_state()
        try:
            return await super()._put(method, question)
        finally:
            self._questions -= 1
            self.show_state()

    def _commands(self) -> list[Json]:
        return [
            {"type": "command", "name": command.name, "description": command.description}
            | ({"input": {"type": "text", "hint": command.hint}} if command.hint else {})
            for command in pickers.commands(self.scope)
        ]
