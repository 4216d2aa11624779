"""Talking to a server through the official SDK."""

import base64
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from importlib.metadata import version
from typing import Any

import anyio
from anyio.abc import Process
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Part, Text, ToolSpec
from dsh_acp.seams.tools import Result, ToolError
from dsh_plugins.project.mcp import Server
from dsh_plugins.project.mcp.transports import over_http, over_stdio

CALL_SECONDS = 600
MAX_LISTED = 500
MAX_DESCRIPTION = 2000


class Link:
    """A connected server, and what it offered when it was last asked."""

    def __init__(self, client: Client, tools: list[types.Tool], has_resources: bool) -> None:
        self._client = client
        self.tools = [_spec(tool) for tool in tools]
        self.has_resources = has_resources
        self.instructions = (client.instructions or "")[:MAX_DESCRIPTION]

    async def call(self, ctx: Context, tool: str, arguments: Json) -> Result:
        with _as_a_call():
            result = await self._client.call_tool(tool, arguments)
        parts = tuple(_part(ctx, block) for block in result.content)
        data = result.structured_content
        otherwise = Text("(No output.)" if data is None else encode(data).decode())
        return Result(parts or (otherwise,), failed=bool(result.is_error))

    async def read(self, ctx: Context, uri: str) -> Result:
        with _as_a_call():
            result = await self._client.read_resource(uri)
        return Result(tuple(_part(ctx, block) for block in result.contents) or (Text("(Empty.)"),))

    async def list_resources(self) -> str:
        with _as_a_call():
            return "\n".join(await _resources(self._client)) or "There are none."


async def serve(server: Server, process: Process | None, ready: Callable[[Link], None]) -> None:
    """Stay connected until cancelled. Raises when the server goes."""
    changed = anyio.Event()

    async def hear(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    async def listen(client: Client) -> None:
        # Newer servers tell of changes only those who ask.
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    changed.set()

    way: AbstractAsyncContextManager[Any] = over_stdio(process) if process else over_http(server)
    identity = types.Implementation(name="dsh-acp", version=version("dsh-acp"))
    async with (
        way as transport,
        Client(transport, message_handler=hear, client_info=identity, cache=None) as client,
        anyio.create_task_group() as listening,
    ):
        offers = client.server_capabilities
        if offers.tools and offers.tools.list_changed:
            listening.start_soon(listen, client)
        has_resources = bool(offers.resources and await _resources(client))
        while True:
            changed = anyio.Event()
            tools = await _all(client.list_tools, "tools") if offers.tools else []
            ready(Link(client, tools, has_resources))
            await changed.wait()


async def _all(page_of: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items, cursor = [], None
    for _ in range(MAX_LISTED):
        page = await page_of(cursor=cursor)
        items += getattr(page, field)
        if not (cursor := page.next_cursor) or len(items) >= MAX_LISTED:
            break
    return items[:MAX_LISTED]


async def _resources(client: Client) -> list[str]:
    found: list[tuple[str, Any]] = []
    with suppress(MCPError):  # many servers have only one of the two lists
        found += [(item.uri, item) for item in await _all(client.list_resources, "resources")]
    with suppress(MCPError):
        templates = await _all(client.list_resource_templates, "resource_templates")
        found += [(item.uri_template, item) for item in templates]
    return [f"- {uri}: {item.description or item.name}" for uri, item in found]


@contextmanager
def _as_a_call() -> Iterator[None]:
    try:
        with anyio.fail_after(CALL_SECONDS):
            yield
    except TimeoutError:
        raise ToolError(f"The MCP server gave no answer in {CALL_SECONDS} s.") from None
    except MCPError as error:
        raise ToolError(f"The MCP call failed: {error}") from None


def _spec(tool: types.Tool) -> ToolSpec:
    schema = {"type": "object", "properties": {}, **tool.input_schema}  # providers insist on both
    schema.pop("$schema", None)
    return ToolSpec(tool.name, (tool.description or "").strip()[:MAX_DESCRIPTION], schema)


def _part(ctx: Context, block: object) -> Part:
    match block:
        case types.TextContent(text=text) | types.TextResourceContents(text=text):
            return Text(text)
        case types.EmbeddedResource(resource=resource):
            return _part(ctx, resource)
        case types.ResourceLink(uri=uri, name=name):
            return Text(f"[The resource {name}: {uri}]")
        case types.ImageContent(data=data) | types.BlobResourceContents(blob=data):
            try:
                return ctx[Images].admit(base64.b64decode(data))
            except (Failure, ValueError) as error:
                return Text(f"[Data of type {block.mime_type} is left out. {error}]")
    return Text(f"[Data of type {getattr(block, 'mime_type', 'unknown')} is left out.]")
