"""Taking what can be used from a server's faulty messages. The SDK would drop each one whole."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from dsh_acp.seams.data import Json, encode

MALFORMED = "its answer is not valid JSON-RPC"

_START = re.compile(r'\{\s*"(?:jsonrpc|id|result|error|method)"')


def parse(line: bytes) -> types.JSONRPCMessage | None:
    """The message, or an error for the request that it answers. A banner gives None."""
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    text = line.decode(errors="replace")
    if (start := _START.search(text)) is None:
        return None
    text = text[start.start() :]  # what the server printed before it, without a newline
    try:
        message = json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError):
        is_answer = '"jsonrpc"' in text and bool(re.search(r'"(result|error)"\s*:', text))
        return error_for(text.encode(), MALFORMED) if is_answer else None
    with suppress(ValueError, RecursionError):  # `encode` replaces half of an emoji
        return types.jsonrpc_message_adapter.validate_json(encode(message), by_name=False)
    is_answer = "jsonrpc" in message and "method" not in message
    return _error(message.get("id"), MALFORMED) if is_answer else None


def error_for(ends: bytes, reason: str) -> types.JSONRPCMessage:
    """An error for the request whose answer cannot be read. Its id is at one end of that."""
    id = re.search(rb'^\{[^{]*"id": ?(\d+)|"id": ?(\d+)[^}]*\}\s*$', ends)
    return _error(int(id[1] or id[2]) if id else None, reason)


def _error(id: object, reason: str) -> types.JSONRPCMessage:
    error = types.ErrorData(code=types.INTERNAL_ERROR, message=reason)
    return types.JSONRPCError(jsonrpc="2.0", id=id if type(id) is int else None, error=error)


class Repairer:
    """Stands between any transport and the SDK."""

    def __init__(self) -> None:
        self.version = ""
        """Of the protocol, once it is agreed."""
        self.left_out: set[str] = set()
        """The tools whose definitions are not valid."""

    @asynccontextmanager
    async def around(self, transport: AbstractAsyncContextManager[Any]) -> AsyncIterator[Any]:
        to_client, repaired = anyio.create_memory_object_stream[SessionMessage | Exception]()

        async def pump(incoming: Any) -> None:
            with to_client, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in incoming:
                    await to_client.send(self._repaired(item))

        with to_client, repaired:
            async with transport as (incoming, outgoing), anyio.create_task_group() as pumping:
                pumping.start_soon(pump, incoming)
                yield repaired, outgoing
                pumping.cancel_scope.cancel()

    def _repaired(self, item: SessionMessage | Exception) -> SessionMessage | Exception:
        if isinstance(item, ValidationError):  # from an event stream, whose transport parses
            line = item.errors()[0]["input"]
            if not (message := parse(line.encode() if isinstance(line, str) else encode(line))):
                return item
            item = SessionMessage(message)
        if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCResponse):
            result = item.message.result
            if self.version and isinstance(result.get("tools"), list) and "content" not in result:
                result["tools"] = [tool for tool in result["tools"] if self._repair(result, tool)]
        return item

    def _repair(self, listing: Json, tool: object) -> bool:
        """Whether the tool can be used, once a schema that it leaves empty is filled in."""
        if not isinstance(tool, dict):
            return False
        if isinstance(schema := tool.get("inputSchema") or {}, dict):
            tool["inputSchema"] = {"type": "object", **schema}
        if not tool.get("outputSchema"):
            tool.pop("outputSchema", None)
        try:
            validate_server_result("tools/list", self.version, {**listing, "tools": [tool]})
        except ValidationError:
            self.left_out.add(str(tool.get("name", "one without a name"))[:100])
            return False
        return True
