"""The methods of ACP version 1."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import anyio

from dsh_acp.acp import auth, params
from dsh_acp.acp.clients import traits_of
from dsh_acp.acp.connection import INFO, SESSION_EXTRAS, AcpConnection, Methods
from dsh_acp.acp.prompts import prompted
from dsh_acp.acp.v1.panel import PanelV1
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.events import Usage

if TYPE_CHECKING:
    from dsh_acp.acp.messages import v1

CAPABILITIES: v1.Capabilities = {
    "loadSession": True,
    "auth": {"logout": {}},
    "promptCapabilities": {"embeddedContext": True, "image": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, **SESSION_EXTRAS},
}


class Version1(AcpConnection[PanelV1]):
    panel_kind = PanelV1

    def own_methods(self) -> Methods:
        return {
            "initialize": (params.Initialize, self.initialize),
            "authenticate": (params.Authenticate, partial(auth.authenticate, self.ctx)),
            "logout": (params.Params, partial(auth.logout, self.ctx)),
            "session/load": (params.Reopen, partial(self.reopen, replay=True)),
            "session/resume": (params.Reopen, partial(self.reopen, replay=False)),
            "session/prompt": (params.Prompt, self.prompt),
            "session/set_mode": (params.SetMode, self.set_mode),
        }

    async def initialize(self, asked: params.Initialize) -> v1.Initialized:
        self.traits = traits_of(asked.client_info, asked.client_capabilities)
        return {
            "protocolVersion": 1,
            "agentInfo": INFO,
            "agentCapabilities": CAPABILITIES,
            "authMethods": [
                {"id": id, **method} for id, method in auth.methods(self.ctx, self.traits).items()
            ],
        }

    async def reopen(self, asked: params.Reopen, *, replay: bool) -> v1.Opened:
        return (await self.open(asked.opening(asked.session_id))).begin(replay=replay)

    async def prompt(self, asked: params.Prompt) -> v1.PromptResponse:
        panel = self.panel(asked.session_id)
        agent = panel.scope[Agent]
        panel.note_prompt()
        earlier = len(panel.session.all(Usage))
        panel.session.append(prompted(asked.prompt, panel.scope, self.traits))
        turn = agent.start()
        try:
            stop = await turn.wait()
        except anyio.get_cancelled_exc_class():  # by `$/cancel_request`, or the client is gone
            agent.cancel()
            with anyio.CancelScope(shield=True):
                stop = await turn.wait()
        spent = panel.session.all(Usage)[earlier:]
        if not spent:
            return {"stopReason": stop}
        return {"stopReason": stop, "usage": _usage(spent)}

    async def set_mode(self, asked: params.SetMode) -> None:
        await self.set_option(params.SetOption(asked.session_id, "mode", asked.mode_id))


def _usage(spent: Sequence[Usage]) -> v1.Usage:
    """The tokens of the whole turn, with its subagents. The input includes cached tokens."""
    taken, given = sum(usage.input for usage in spent), sum(usage.output for usage in spent)
    return {
        "totalTokens": taken + given,
        "inputTokens": taken,
        "outputTokens": given,
        "cachedReadTokens": sum(usage.cached for usage in spent),
    }
