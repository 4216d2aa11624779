"""One session in a v1 client's panel: what is shown there, and what the user is asked."""

from collections.abc import Sequence

import anyio

from dsh_acp.acp import forms, pickers
from dsh_acp.acp.connection import Connection
from dsh_acp.acp.updates_v1 import Updates
from dsh_acp.kernel import Context, Next
from dsh_acp.seams.commands import CommandsChanged
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import OptionSet, Record, ToolCalled
from dsh_acp.seams.options import Options, OptionsChanged
from dsh_acp.seams.peer import RpcError
from dsh_acp.seams.session import CatchUp, Session
from dsh_acp.seams.user import Answer, Question, Unanswered, User

# Zed drops what comes right after the reply that opens a session, and then refuses every command.
ANNOUNCE_AFTER_SECONDS = 0.1


class Panel(User):
    sees_unprompted_turns = False

    def __init__(self, ctx: Context, connection: Connection) -> None:
        self._ctx, self._peer, self._traits = ctx, connection.peer, connection.traits
        self._session = ctx[Session]
        self._updates: Updates | None = None
        self._announcing = self._prompted = False
        ctx.provide(User, self)
        ctx.provide(Panel, self)
        ctx.on(Record)(self._show)
        ctx.on(OptionsChanged)(self._show_options)
        ctx.on(CommandsChanged)(lambda _: self._announce_soon())
        ctx.wrap(CatchUp)(self._catch_up)

    def begin(self, *, replay: bool) -> None:
        """Start following the log, after showing what is in it if asked to."""
        self._updates = Updates(self._traits, self._session.blob)
        for update in self._updates.replay(record.event for record in self._session.records):
            if replay:
                self._send(update)
        self._announce_soon()

    def note_prompt(self) -> None:
        if not self._prompted:
            self._prompted = True
            self._announce()

    async def choose(
        self, card: ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        question = {
            "sessionId": self._session.id,
            "toolCall": Updates(self._traits).card(card, note),
            "options": [{"optionId": a.id, "name": a.label, "kind": a.kind} for a in answers],
        }
        try:
            response = await self._peer.request("session/request_permission", question)
        except RpcError as error:
            raise Unanswered(str(error)) from None
        match response.get("outcome"):
            case {"outcome": "cancelled"}:
                return None
            case {"outcome": "selected", "optionId": id} if any(id == a.id for a in answers):
                return str(id)
        raise Unanswered("the editor's answer was not one of the options")

    async def ask(self, card: ToolCalled, questions: Sequence[Question]) -> list[str]:
        if self._traits.forms:
            return await forms.ask(self._peer, self._session.id, card.id, questions)
        if not self._traits.names_options:
            raise Unanswered("this editor has no dialog for questions")
        return await super().ask(card, questions)

    def _show(self, record: Record) -> None:
        if self._updates:
            for update in self._updates.feed(record.event):
                self._send(update)
            match record.event:
                case OptionSet("mode", mode):
                    self._send({"sessionUpdate": "current_mode_update", "currentModeId": mode})

    def _show_options(self, _: OptionsChanged) -> None:
        if self._updates:
            options = pickers.config_options(self._ctx[Options])
            self._send({"sessionUpdate": "config_option_update", "configOptions": options})

    def _announce_soon(self) -> None:
        async def announce() -> None:
            await anyio.sleep(ANNOUNCE_AFTER_SECONDS)
            self._announcing = False
            self._announce()

        if self._updates and not self._announcing:
            self._announcing = True
            self._ctx.spawn(announce)

    def _announce(self) -> None:
        commands = pickers.available_commands(self._ctx.scope)
        self._send({"sessionUpdate": "available_commands_update", "availableCommands": commands})

    async def _catch_up(self, _: CatchUp, next: Next[None]) -> None:
        await self._peer.keep_pace()
        await next()

    def _send(self, update: Json) -> None:
        self._peer.notify("session/update", {"sessionId": self._session.id, "update": update})
