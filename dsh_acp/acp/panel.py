"""One session in a client's panel: its log, its pickers, and what the user is asked."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import anyio

from dsh_acp.acp import forms
from dsh_acp.acp.clients import Traits
from dsh_acp.acp.feed import Feed
from dsh_acp.acp.view import View
from dsh_acp.kernel import Context
from dsh_acp.lib.peer import Body, Peer, RpcError
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.commands import CommandsChanged
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import ToolCalled, UserAsked
from dsh_acp.seams.options import OptionsChanged
from dsh_acp.seams.session import Session
from dsh_acp.seams.user import Answer, Filled, Question, Unanswered, User

if TYPE_CHECKING:
    from dsh_acp.acp import messages
    from dsh_acp.acp.messages import shared


class Panel(User):
    view: ClassVar[type[View]]
    announce_after_seconds: ClassVar[float] = 0

    def __init__(self, ctx: Context, peer: Peer, traits: Traits) -> None:
        self.scope, self.session = ctx.scope, ctx[Session]
        self.feed = Feed(ctx, peer, traits, self.view)
        self._ctx, self._peer, self._traits = ctx, peer, traits
        self._announcing = True  # nothing is announced until `begin`
        ctx.provide(User, self)
        ctx.on(OptionsChanged)(self._show_options)
        ctx.on(CommandsChanged)(lambda _: self._announce_soon())

    @property
    def has_forms(self) -> bool:
        return self._traits.forms

    @property
    def names_options(self) -> bool:
        return self._traits.names_options

    @property
    def sees_output(self) -> bool:
        return self._traits.shows_output

    @abstractmethod
    def begin(self, *, replay: bool) -> shared.ConfigOptions:
        """Start showing the session. Gives the fields for the reply that opens it."""

    @abstractmethod
    def config_options(self) -> Sequence[shared.Picker]: ...

    @abstractmethod
    def _commands(self) -> Sequence[shared.Command]: ...

    @abstractmethod
    def _permission_request(
        self, card: ToolCalled, note: str, options: list[shared.PermissionOption]
    ) -> messages.PermissionRequest: ...

    async def choose(
        self, card: ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        options: list[shared.PermissionOption] = [
            {"optionId": answer.id, "name": answer.label, "kind": answer.kind} for answer in answers
        ]
        question = self._permission_request(card, note, options)
        match (await self._ask_about(card, "session/request_permission", question)).get("outcome"):
            case {"outcome": "cancelled"}:
                return None
            case {"outcome": "selected", "optionId": id} if any(id == a.id for a in answers):
                return str(id)
        raise Unanswered("the editor's answer was not one of the options")

    async def ask(self, card: ToolCalled, questions: Sequence[Question]) -> list[str]:
        if self._traits.forms:
            response = await self._ask_about(
                card, "elicitation/create", forms.form(card.id, questions)
            )
            return forms.answers(response, questions)
        if not self._traits.names_options:
            raise Unanswered("this editor has no dialog for questions")
        return await super().ask(card, questions)

    async def fill(self, card: ToolCalled, message: str, schema: Json) -> Filled:
        if self._traits.forms:
            form = forms.request(card.id, message, schema)
            return forms.filled(await self._ask_about(card, "elicitation/create", form))
        if schema.get("properties") and not self._traits.names_options:
            raise Unanswered("this editor has no dialog for questions")
        return await super().fill(card, message, schema)

    async def _ask_about(self, card: ToolCalled, method: str, question: Body) -> Json:
        self.session.append(UserAsked(card.id))
        response = await self._put(method, question)
        self.session.append(UserAsked(card.id, answered=True))
        return response

    async def _put(self, method: str, question: Body) -> Json:
        try:
            return await self._peer.request(method, {"sessionId": self.session.id, **question})
        except RpcError as error:
            if self._peer.is_closed:  # that is no answer, and the turn must not go on without one
                self.scope[Agent].cancel()
                await anyio.lowlevel.checkpoint()
            raise Unanswered(str(error)) from None

    def _show_options(self, _: OptionsChanged) -> None:
        options = self.config_options()
        self.feed.send({"sessionUpdate": "config_option_update", "configOptions": options})

    def _announce_soon(self) -> None:
        """Changes that come together, as a folder of skills does, are one to the client."""

        async def announce() -> None:
            await anyio.sleep(self.announce_after_seconds)
            self._announcing = False
            self._announce()

        if not self._announcing:
            self._announcing = True
            self._ctx.spawn(announce)

    def _announce(self) -> None:
        self.feed.send(
            {"sessionUpdate": "available_commands_update", "availableCommands": self._commands()}
        )
