"""The tools, resources and instructions of ready servers, in a session and in its subagents."""

import hashlib
import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.data import encode
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import Prefix, ToolSpec
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.tools import Call, Intent, Tool, ToolError, Tools
from dsh_plugins.project.mcp.connection import Connection

if TYPE_CHECKING:
    from dsh_plugins.project.mcp.client import Link

MAX_NAME = 64


class Offer:
    """It changes only just before a request, and is in one order however the servers raced."""

    def __init__(self, ctx: Context, connections: Mapping[str, Connection]) -> None:
        self._ctx, self._connections = ctx, connections
        self._links: dict[str, Link] = {}
        self._offered = ctx.branch()  # closed to withdraw it all
        ctx.effect(self._offered.close)
        ctx.wrap(Assemble)(self._refresh)
        ctx.on(ChildOpened)(self._lend)

    def _lend(self, child: ChildOpened) -> None:
        theirs = self._ctx.branch(child.ctx.scope)
        child.ctx.effect(theirs.close)
        Offer(theirs, self._connections)

    async def _refresh(self, _: Assemble, next: Next[Prefix]) -> Prefix:
        links = {name: c.link for name, c in sorted(self._connections.items()) if c.link}
        if links != self._links:
            await self._offered.close()
            self._links = links
            for server, link in links.items():
                for spec in link.tools:
                    self._add_tool(server, spec)
            if any(link.has_resources for link in links.values()):
                self._add_resources()
            self._ctx[Prompt].fact(self._offered, "mcp", self._instructions)
        return await next()

    async def _instructions(self) -> str:
        lines = []
        for name, link in self._links.items():
            lines += [f"The MCP server {name} has resources."] * link.has_resources
            lines += [f"The MCP server {name} says: {link.instructions}"] * bool(link.instructions)
        return "\n".join(lines)

    def _link(self, server: str) -> "Link":
        connection = self._connections.get(server)
        if not connection or not connection.link:
            raise ToolError(str(connection or f"There is no MCP server `{server}`."))
        return connection.link

    def _add_tool(self, server: str, spec: ToolSpec) -> None:
        tools = self._ctx[Tools]
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{spec.name}")
        if len(name) > MAX_NAME or name in tools.offered:
            digest = hashlib.sha256(encode([server, spec.name])).hexdigest()[:8]
            name = f"{name[: MAX_NAME - 9]}_{digest}"
        renamed = structs.replace(spec, name=name)

        async def prepare(call: Call) -> Intent:
            # A server's word that a tool only reads is not taken: every call is an effect.
            return Intent(
                f"{server}: {spec.name}",
                partial(self._link(server).call, self._ctx, spec.name, call.arguments),
                effect=f"the MCP tool {name}",
                detail=block(encode(call.arguments).decode(), "json"),
            )

        tools.register(self._offered, Tool(name, "other", lambda: renamed, prepare))

    def _add_resources(self) -> None:
        @self._ctx[Tools].add(self._offered, kind="fetch")
        async def mcp_resource(server: str, uri: str = "") -> Intent:
            """Read a resource of an MCP server. Without `uri`, list them."""
            link = self._link(server)
            run = partial(link.read, self._ctx, uri) if uri else link.list_resources
            effect = f"reading the resources of {code(server)}"
            return Intent(f"{server}: {uri or 'list the resources'}", run, effect=effect)
