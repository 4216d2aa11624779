"""Talking to a server through the official SDK."""

import base64
import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from importlib.metadata import version
from typing import Any

import anyio
from anyio.abc import Process
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.http import Http
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Part, Text, ToolSpec
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Result, ToolError
from dsh_plugins.servers.mcp.account import Account
from dsh_plugins.servers.mcp.definitions import Definition
from dsh_plugins.servers.mcp.elicitation import Questions
from dsh_plugins.servers.mcp.prompts import PromptSpec
from dsh_plugins.servers.mcp.repair import Repairer
from dsh_plugins.servers.mcp.transports import over_http, over_stdio

CALL_SECONDS = 600
MAX_LISTED = 500
MAX_DESCRIPTION = 2000
MIN_RELIST_SECONDS = 0.1
RELIST_SECONDS = 60

log = logging.getLogger(__name__)

_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)


class Link:
    """A connected server, and what it offered when it was last asked."""

    def __init__(self, client: Client, account: Account | None, questions: Questions) -> None:
        self._client, self._account, self._questions = client, account, questions
        self.tools: list[ToolSpec] = []
        self.read_only: set[str] = set()
        """The tools that, by the server's word, change nothing."""
        self.invalid_tools: set[str] = set()
        self.prompts: list[PromptSpec] = []
        self.has_resources = False
        self.has_too_many_tools = False
        self.instructions = (client.instructions or "")[:MAX_DESCRIPTION]

    async def take_stock(self) -> None:
        client, offers = self._client, self._client.server_capabilities
        if offers.tools:
            tools = await _all(client.list_tools, "tools", MAX_LISTED + 1)
            self.tools = [_spec(tool) for tool in tools[:MAX_LISTED]]
            self.read_only = {
                t.name for t in tools if t.annotations and t.annotations.read_only_hint
            }
            self.has_too_many_tools = len(tools) > MAX_LISTED
        if offers.prompts:
            with suppress(MCPError):  # its tools work all the same
                self.prompts = [_prompt(p) for p in await _all(client.list_prompts, "prompts")]
        self.has_resources = bool(offers.resources and await _resources(client))

    async def call(self, ctx: Context, call_id: str, tool: str, arguments: Json) -> Result:
        with self._as_a_call(), self._questions.during(ctx, call_id):
            result = await self._questions.retrying(lambda: self._client.call_tool(tool, arguments))
        parts = [_part(ctx, block) for block in result.content]
        data = result.structured_content
        if data is not None and not is_repeated(data, parts):
            parts.append(Text(encode(data).decode()))
        return Result(tuple(parts) or (Text("(No output.)"),), failed=bool(result.is_error))

    async def read(self, ctx: Context, call_id: str, uri: str) -> Result:
        with self._as_a_call(), self._questions.during(ctx, call_id):
            result = await self._client.read_resource(uri)
        return Result(tuple(_part(ctx, block) for block in result.contents) or (Text("(Empty.)"),))

    async def list_resources(self) -> str:
        with self._as_a_call():
            return "\n".join(await _resources(self._client)) or "There are none."

    async def prompt(self, ctx: Context, call_id: str, name: str, arguments: dict[str, str]) -> str:
        with self._as_a_call(), self._questions.during(ctx, call_id):
            result = await self._client.get_prompt(name, arguments)
        texts = []
        for message in result.messages:
            part = _part(ctx, message.content)
            text = part.text if isinstance(part, Text) else "[An image is left out.]"
            texts.append(text if message.role == "user" else f"[As the assistant:] {text}")
        return "\n\n".join(texts)

    @contextmanager
    def _as_a_call(self) -> Iterator[None]:
        explaining = self._account.explaining() if self._account else nullcontext()
        try:
            with anyio.fail_after(CALL_SECONDS), explaining:
                yield
        except TimeoutError:
            raise ToolError(f"The MCP server gave no answer in {CALL_SECONDS} s.") from None
        except MCPError as error:
            raise ToolError(f"The MCP call failed: {error}") from None


async def serve(
    ctx: Context,
    name: str,
    definition: Definition,
    account: Account | None,
    process: Process | None,
    ready: Callable[[Link], None],
) -> None:
    """Stay connected until cancelled. Raises when the server goes."""
    changed, questions, repairer = anyio.Event(), Questions(name), Repairer()

    async def hear(message: object) -> None:
        if isinstance(message, _CHANGES):
            changed.set()

    async def listen(client: Client) -> None:
        # Newer servers tell of changes only those who ask.
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                async for _ in changes:
                    changed.set()

    async def list_roots(context: object) -> types.ListRootsResult:
        folders = list(ctx[Boundary].workspace)
        if definition.reach == "host":
            folders = [ctx[Session].local(folder) for folder in folders]
        roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
        return types.ListRootsResult.model_validate({"roots": roots})

    way: AbstractAsyncContextManager[Any]
    way = over_stdio(process) if process else over_http(ctx[Http], definition.server, account)
    async with (
        way as transport,
        Client(
            repairer.around(transport),
            message_handler=hear,
            elicitation_callback=questions.put,
            list_roots_callback=list_roots,
            client_info=types.Implementation(name="dsh-acp", version=version("dsh-acp")),
            cache=None,
        ) as client,
        anyio.create_task_group() as listening,
    ):
        offers = client.server_capabilities
        if any(offer and offer.list_changed for offer in (offers.tools, offers.prompts)):
            listening.start_soon(listen, client)
        repairer.version = client.protocol_version
        is_first, pause = True, MIN_RELIST_SECONDS
        while True:
            changed, link = anyio.Event(), Link(client, account, questions)
            link.invalid_tools = repairer.left_out = set()
            try:
                with anyio.fail_after(None if is_first else RELIST_SECONDS):
                    await link.take_stock()
                ready(link)
            except (MCPError, ValueError, TimeoutError) as error:
                if is_first:
                    raise
                log.warning("%s keeps its earlier tools, since listing failed: %s", name, error)
                changed.set()
            is_first = False
            # A server may announce a change at every listing, so each such one waits longer.
            await anyio.sleep(pause)
            pause = min(2 * pause, RELIST_SECONDS) if changed.is_set() else MIN_RELIST_SECONDS
            await changed.wait()


def is_repeated(data: object, parts: list[Part]) -> bool:
    """Whether the text holds the structured result. The SDK wraps a plain value in `result`."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    values: list[object] = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    forms = [*texts, *values, texts, values]
    if isinstance(data, dict) and len(data) == 1 and next(iter(data.values())) in forms:
        return bool(texts)
    return data in forms


async def _all(
    page_of: Callable[..., Awaitable[Any]], field: str, most: int = MAX_LISTED
) -> list[Any]:
    items, cursor = [], None
    for _ in range(most):
        page = await page_of(cursor=cursor)
        items += getattr(page, field)
        cursor = page.next_cursor
        if not cursor or len(items) >= most:
            break
    return items[:most]


async def _resources(client: Client) -> list[str]:
    found: list[tuple[str, Any]] = []
    with suppress(MCPError):  # many servers have only one of the two lists
        found += [(item.uri, item) for item in await _all(client.list_resources, "resources")]
    with suppress(MCPError):
        templates = await _all(client.list_resource_templates, "resource_templates")
        found += [(item.uri_template, item) for item in templates]
    return [f"- {uri}: {item.description or item.name}" for uri, item in found]


def _prompt(prompt: types.Prompt) -> PromptSpec:
    arguments = prompt.arguments or []
    return PromptSpec(
        prompt.name,
        " ".join((prompt.description or "").split())[:MAX_DESCRIPTION],
        tuple(argument.name for argument in arguments),
        tuple(argument.name for argument in arguments if argument.required),
    )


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
