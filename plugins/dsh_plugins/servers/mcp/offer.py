"""The tools, resources and instructions of ready servers, in a session and in its subagents."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import Ask
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Notice
from dsh_acp.seams.llm import ModelError, Reply
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import Prefix, ToolSpec
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Assemble, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.tools import Call, Intent, Tool, ToolError, Tools
from dsh_plugins.servers.mcp import index
from dsh_plugins.servers.mcp.connection import McpConnection
from dsh_plugins.servers.mcp.refusals import blamed

if TYPE_CHECKING:
    from dsh_plugins.servers.mcp.client import Link

MAX_NAME = 64


class Offer:
    """The MCP tools that the model is offered.

    They change only just before a request, and their order does not depend on the servers' speed.
    """

    def __init__(self, ctx: Context, connections: Mapping[str, McpConnection]) -> None:
        self._ctx, self._connections = ctx, connections
        self._links: dict[str, Link] = {}
        self._specs: dict[str, ToolSpec] = {}
        self._usable: dict[str, ToolSpec] = {}
        self._is_indexed = False
        self._refused: set[tuple[str, str]] = set()
        """Each model with a tool that its provider does not take."""
        self._offered, self._index = ctx.branch(), ctx.branch()  # closed to withdraw it all
        ctx.effect(self._offered.close)
        ctx.effect(self._index.close)
        ctx.wrap(Assemble)(self._refresh)
        ctx.wrap(Ask)(self._leave_out_refused)
        ctx.on(ChildOpened)(self._lend)

    def _lend(self, child: ChildOpened) -> None:
        theirs = self._ctx.branch(child.ctx.scope)
        child.ctx.effect(theirs.close)
        Offer(theirs, self._connections)._refused = self._refused

    async def _refresh(self, point: Assemble, next: Next[Prefix]) -> Prefix:
        links = {name: c.link for name, c in sorted(self._connections.items()) if c.link}
        if links != self._links:
            await self._register(links)
        await self._index_if_many(point.filters)
        model = self._ctx[Options].get("model")

        def is_sent(name: str) -> bool:
            is_in_index = self._is_indexed and name in self._specs
            return not is_in_index and (model, name) not in self._refused

        point.filters += (is_sent,)
        return await next()

    async def _register(self, links: dict[str, "Link"]) -> None:
        await self._offered.close()
        await self._index.close()
        self._links, self._specs, self._usable, self._is_indexed = links, {}, {}, False
        for server, link in links.items():
            for spec in link.tools:
                self._add_tool(server, spec)
        if any(link.has_resources for link in links.values()):
            self._add_resources()
        self._ctx[Prompt].fact(self._offered, "mcp", self._instructions)

    async def _index_if_many(self, filters: tuple[Callable[[str], bool], ...]) -> None:
        usable = {n: spec for n, spec in self._specs.items() if all(keep(n) for keep in filters)}
        if usable != self._usable:
            await self._index.close()
            self._usable, self._is_indexed = usable, index.is_needed(list(usable.values()))
            if self._is_indexed:
                index.offer(self._index, usable)

    async def _leave_out_refused(self, _: Ask, attempt: Next[Reply]) -> Reply:
        """The next attempt assembles the prefix again, and so logs the change."""
        session = self._ctx[Session]
        while True:
            try:
                return await attempt()
            except ModelError as error:
                sent = [tool.name for tool in (session.transcript.prefix or Prefix()).tools]
                name = blamed(error, sent)
                if name is None or name not in self._specs:
                    raise
                self._refused.add((self._ctx[Options].get("model"), name))
                text = f"The tool {code(name)} is left out for this model. {error}"
                session.append(Notice(text, "warning"))

    async def _instructions(self) -> str:
        lines = []
        for name, link in self._links.items():
            if link.has_resources:
                lines.append(f"The MCP server {name} has resources.")
            if link.instructions:
                lines.append(f"The MCP server {name} says: {link.instructions}")
        if self._is_indexed:
            lines.append(index.listing(self._usable))
        return "\n".join(lines)

    def _link(self, server: str) -> "Link":
        connection = self._connections.get(server)
        if not connection or not connection.link:
            raise ToolError(str(connection or f"There is no MCP server `{server}`."))
        return connection.link

    def _add_tool(self, server: str, spec: ToolSpec) -> None:
        tools = self._ctx[Tools]
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{spec.name}")
        full_name = name
        if len(name) > MAX_NAME or name in tools.offered:
            digest = hashlib.sha256(encode([server, spec.name])).hexdigest()[:8]
            name = f"{name[: MAX_NAME - 9]}_{digest}"
        renamed = self._specs[name] = structs.replace(spec, name=name)

        async def prepare(call: Call) -> Intent:
            # A server's word that a tool only reads is not taken: every call is an effect.
            link = self._link(server)
            return Intent(
                f"{server}: {spec.name}",
                partial(link.call, self._ctx, call.id, spec.name, call.arguments),
                effect=f"the MCP tool {name}",
                service="reads" if spec.name in link.read_only else "may_write",
                detail=block(encode(call.arguments).decode(), "json"),
            )

        tools.register(self._offered, Tool(name, "other", lambda: renamed, prepare, full_name))

    def _add_resources(self) -> None:
        @self._ctx[Tools].add(self._offered, kind="fetch")
        async def mcp_resource(call: Call, server: str, uri: str = "") -> Intent:
            """Read a resource of an MCP server. Without `uri`, list them."""
            link = self._link(server)
            run = partial(link.read, self._ctx, call.id, uri) if uri else link.list_resources
            effect = f"reading the resources of {code(server)}"
            return Intent(
                f"{server}: {uri or 'list the resources'}", run, effect=effect, service="reads"
            )
