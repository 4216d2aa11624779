"""The methods of ACP version 2, which is a preview. A version 1 client never loads this."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, structs

from dsh_acp.acp import auth, params
from dsh_acp.acp.clients import traits_of
from dsh_acp.acp.connection import INFO, SESSION_EXTRAS, AcpConnection, Methods
from dsh_acp.acp.prompts import prompted
from dsh_acp.acp.v2.panel import PanelV2
from dsh_acp.acp.v2.view import message_id
from dsh_acp.lib.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.data import Json
from dsh_acp.seams.jobs import Jobs, JobStarted
from dsh_acp.seams.sessions import Opening
from dsh_acp.seams.tools import Tools

if TYPE_CHECKING:
    from dsh_acp.acp.messages import v2

CAPABILITIES: "v2.Capabilities" = {
    "session": {
        "prompt": {"image": {}, "embeddedContext": {}},
        "mcp": {"stdio": {}, "http": {}},
        **SESSION_EXTRAS,
    }
}


class Initialize(params.Params):
    # A later version may give these another shape.
    info: Any = None
    capabilities: Any = None


class ReplayFrom(params.Params):
    type: Literal["start"]


class Resume(params.Reopen, kw_only=True):
    replay_from: ReplayFrom | None = None


class Prompt(params.Prompt):
    idempotency_key: Annotated[str, Meta(min_length=1, max_length=255)] = ""


class SetOption(params.SetOption):
    type: Literal["id"] = "id"


class CancelCall(params.SessionParams):
    tool_call_id: str


class CancelTerminal(params.SessionParams):
    terminal_id: str


class Version2(AcpConnection[PanelV2]):
    panel_kind = PanelV2

    def own_methods(self) -> Methods:
        return {
            "initialize": (Initialize, self.initialize),
            "auth/login": (params.Authenticate, partial(auth.authenticate, self.ctx)),
            "auth/logout": (params.Params, partial(auth.logout, self.ctx)),
            "session/resume": (Resume, self.resume),
            "session/prompt": (Prompt, self.prompt),
            "session/set_config_option": (SetOption, self.set_option),
            "tool_call/cancel": (CancelCall, self.cancel_call),
            "terminal/cancel": (CancelTerminal, self.cancel_terminal),
        }

    async def initialize(self, asked: Initialize) -> "v2.Initialized":
        self.traits = structs.replace(traits_of(asked.info, asked.capabilities), subagents=True)
        self.peer.withdraws = True  # a call can be stopped while its dialog is open
        return {
            "protocolVersion": 2,
            "info": INFO,
            "capabilities": CAPABILITIES,
            "authMethods": [
                {"methodId": id, "type": "agent", **method}
                for id, method in auth.methods(self.ctx, self.traits).items()
            ],
        }

    async def open(self, opening: Opening) -> PanelV2:
        _check_mcp_servers(opening.mcp_servers)
        return await super().open(opening)

    async def resume(self, asked: Resume) -> "v2.Opened":
        panel = await self.open(asked.opening(asked.session_id))
        opened = panel.begin(replay=asked.replay_from is not None)
        panel.show_title()
        panel.show_state()
        return opened

    async def prompt(self, asked: Prompt) -> "v2.PromptResponse":
        panel, key = self.panel(asked.session_id), asked.idempotency_key
        if not key or key not in panel.keys:
            _check_resources(asked.prompt)
            agent = panel.scope[Agent]
            prompt = structs.replace(prompted(asked.prompt, panel.scope, self.traits), key=key)
            panel.keys[key] = panel.session.append(prompt).seq
            agent.start()
        return {"messageId": message_id("user_message", panel.keys[key])}

    async def cancel_call(self, asked: CancelCall) -> None:
        # A session also shows the cards of its subagents' edits and commands.
        family = self.feed(asked.session_id).family()
        if any(feed.ctx[Tools].stop(asked.tool_call_id) for feed in family):
            return
        feed = self.feed(asked.session_id)
        for job in feed.session.all(JobStarted):
            if job.call == asked.tool_call_id and (jobs := feed.ctx.scope.get(Jobs)):
                await jobs.kill(job.id)
                return
        raise RpcError(BAD_PARAMS, f"`{asked.tool_call_id}` is not running.")

    async def cancel_terminal(self, asked: CancelTerminal) -> None:
        await self.cancel_call(CancelCall(asked.session_id, asked.terminal_id))


def _check_mcp_servers(servers: tuple[Json, ...]) -> None:
    """Version 1 opens the session anyway, because Zed sends every server that the user has."""
    names = set()
    for server in servers:
        name, transport = str(server.get("name")), server.get("type", "stdio")
        if transport not in ("stdio", "http"):
            raise RpcError(BAD_PARAMS, f"MCP server `{name}` must use `stdio` or `http`.")
        if name in names:
            raise RpcError(BAD_PARAMS, f"Two MCP servers are named `{name}`. Rename one.")
        names.add(name)


def _check_resources(blocks: list[Json]) -> None:
    """Version 1 takes an empty one for a link."""
    for block in blocks:
        match block:
            case {"type": "resource", "resource": {"text": str()} | {"blob": str()}}:
                pass
            case {"type": "resource"}:
                raise RpcError(BAD_PARAMS, "A `resource` block needs a `text` or a `blob`.")
