"""A server's questions, put to the user on the card of the call that caused them."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import anyio
from mcp import types
from mcp.shared.exceptions import MCPError
from msgspec import Struct, field

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.asking import card_of
from dsh_acp.seams.browser import open_browser
from dsh_acp.seams.events import Notice
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_acp.seams.user import Answer, User

MAX_MESSAGE = 2000
MAX_PAGES = 3

T = TypeVar("T")


class Caller(Struct, eq=False):
    ctx: Context
    call_id: str
    dialogs: list[anyio.CancelScope] = field(default_factory=list)


class Questions:
    def __init__(self, server: str) -> None:
        self._server = server
        self._callers: list[Caller] = []

    @contextmanager
    def during(self, ctx: Context, call_id: str) -> Iterator[None]:
        caller = Caller(ctx, call_id)
        self._callers.append(caller)
        try:
            yield
        finally:
            self._callers.remove(caller)
            for dialog in caller.dialogs:
                dialog.cancel()

    async def put(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Outside a call nobody is listening, so the question is cancelled."""
        if self._callers:
            caller = self._callers[-1]
            with anyio.CancelScope() as dialog:
                caller.dialogs.append(dialog)
                try:
                    return await self._ask(caller, params)
                except Failure as failure:
                    text = f"{self._message(params)} It got no answer: {str(failure).rstrip('.')}."
                    caller.ctx[Session].append(Notice(text, "warning"))
        return types.ElicitResult(action="cancel")

    async def retrying(self, request: Callable[[], Awaitable[T]]) -> T:
        """A server may refuse a request until the user has been to a page of its own."""
        try:
            return await request()
        except MCPError as error:
            pages = _pages_in(error)
            if not pages:
                raise
        for page in pages:
            if (await self.put(None, page)).action != "accept":
                raise ToolError("The MCP server needs the user to open a page, and they did not.")
        caller = self._callers[-1]
        answers = [
            Answer("allow_once", "Try again", "allow_once"),
            Answer("reject_once", "Give up", "reject_once"),
        ]
        note = f"When you are done at {code(pages[-1].url)}, the call can be made again."
        if (
            await caller.ctx[User].choose(card_of(caller.ctx, caller.call_id), answers, note)
            != "allow_once"
        ):
            raise ToolError("The MCP server needs the user to finish on a page, and they did not.")
        return await request()

    async def _ask(self, caller: Caller, params: types.ElicitRequestParams) -> types.ElicitResult:
        user, message = caller.ctx[User], self._message(params)
        card = card_of(caller.ctx, caller.call_id)
        if not isinstance(params, types.ElicitRequestURLParams):
            filled = await user.fill(card, message, params.requested_schema)
            content = filled.content
            if filled.action == "accept":  # not every editor fills the defaults in
                fields = (params.requested_schema.get("properties") or {}).items()
                content = {k: v["default"] for k, v in fields if "default" in v} | (content or {})
            return types.ElicitResult(action=filled.action, content=content)
        answers = [
            Answer("allow_once", "Open in the browser", "allow_once"),
            Answer("reject_once", "Decline", "reject_once"),
        ]
        answer = await user.choose(card, answers, f"{message}\n\nIts page is {code(params.url)}.")
        if answer != "allow_once":
            return types.ElicitResult(action="decline" if answer else "cancel")
        if not await open_browser(params.url):
            caller.ctx[Session].append(Notice(f"Open {code(params.url)} in your browser."))
        return types.ElicitResult(action="accept")

    def _message(self, params: types.ElicitRequestParams) -> str:
        return f"The MCP server {code(self._server)} asks: {code(params.message[:MAX_MESSAGE])}"


def _pages_in(error: MCPError) -> list[types.ElicitRequestURLParams]:
    match error.code, error.data:
        case types.URL_ELICITATION_REQUIRED, {"elicitations": list(pages)}:
            with suppress(ValueError):
                return [types.ElicitRequestURLParams.model_validate(p) for p in pages[:MAX_PAGES]]
    return []
