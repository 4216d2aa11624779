"""The methods of ACP version 1."""

from functools import partial

import anyio

from dsh_acp import __version__
from dsh_acp.acp import auth, params, pickers
from dsh_acp.acp.buffers_v1 import Buffers
from dsh_acp.acp.clients import traits_of
from dsh_acp.acp.connection import Connection, Methods
from dsh_acp.acp.panel_v1 import Panel
from dsh_acp.acp.prompts import prompted
from dsh_acp.kernel import Context, Failure, Scope
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.data import Json
from dsh_acp.seams.editor import Editor
from dsh_acp.seams.options import Options
from dsh_acp.seams.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening

CAPABILITIES = {
    "loadSession": True,
    "auth": {"logout": {}},
    "promptCapabilities": {"embeddedContext": True, "image": True},
    "sessionCapabilities": {
        name: {}
        for name in ("list", "resume", "close", "delete", "additionalDirectories", "systemPrompt")
    },
}


class Protocol:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.methods: Methods = connection.shared_methods() | {
            "initialize": (params.Initialize, self.initialize),
            "authenticate": (params.Authenticate, partial(auth.authenticate, connection.ctx)),
            "logout": (params.Params, partial(auth.logout, connection.ctx)),
            "session/new": (params.Open, self.new),
            "session/load": (params.Reopen, partial(self.reopen, replay=True)),
            "session/resume": (params.Reopen, partial(self.reopen, replay=False)),
            "session/prompt": (params.Prompt, self.prompt),
            "session/set_config_option": (params.SetOption, self.set_option),
            "session/set_mode": (params.SetMode, self.set_mode),
        }

    async def initialize(self, asked: params.Initialize) -> Json:
        self._connection.traits = traits_of(asked.client_info, asked.client_capabilities)
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": "dsh-acp", "version": __version__},
            "agentCapabilities": CAPABILITIES,
            "authMethods": auth.methods(self._connection.traits),
        }

    async def new(self, asked: params.Open) -> Json:
        scope = await self._open(asked.opening(), replay=False)
        return {"sessionId": scope[Session].id, **pickers.session_state(scope[Options])}

    async def reopen(self, asked: params.Reopen, *, replay: bool) -> Json:
        scope = await self._open(asked.opening(asked.session_id), replay=replay)
        return pickers.session_state(scope[Options])

    async def prompt(self, asked: params.Prompt) -> Json:
        scope = self._connection.scope(asked.session_id)
        agent = scope[Agent]
        scope[Panel].note_prompt()
        scope[Session].append(prompted(asked.prompt, scope))
        turn = agent.start()
        try:
            stop = await turn.wait()
        except anyio.get_cancelled_exc_class():  # by `$/cancel_request`, or the client is gone
            agent.cancel()
            with anyio.CancelScope(shield=True):
                stop = await turn.wait()
        return {"stopReason": stop}

    async def set_option(self, asked: params.SetOption) -> Json:
        options = self._connection.scope(asked.session_id)[Options]
        try:
            await options.set(asked.config_id, asked.value)
        except Failure as failure:
            raise RpcError(BAD_PARAMS, str(failure)) from None
        return {"configOptions": pickers.config_options(options)}

    async def set_mode(self, asked: params.SetMode) -> None:
        await self.set_option(params.SetOption(asked.session_id, "mode", asked.mode_id))

    async def _open(self, opening: Opening, *, replay: bool) -> Scope:
        def attach(ctx: Context) -> None:
            Panel(ctx, self._connection)
            if self._connection.traits.files:
                ctx.provide(Editor, Buffers(self._connection, ctx[Session].id))

        scope = await self._connection.open(opening, attach)
        scope[Panel].begin(replay=replay)
        return scope
