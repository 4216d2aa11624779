"""One end of a JSON-RPC connection, a message to a line. It serves agents and clients alike.

The rules it keeps:
- Messages leave in the order they were given, and handlers start in the order messages arrive.
- Every request gets exactly one response, and a bad line fails alone.
"""

import itertools
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import AnyByteStream, TaskGroup

from dsh_acp.kernel import Failure
from dsh_acp.lib.streams import TooLong, lines
from dsh_acp.seams.data import Json, encode

MAX_LINE_BYTES = 64 * 2**20
MAX_UNSENT_BYTES = 2**18
GRACE_SECONDS = 0.2

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, BAD_PARAMS, INTERNAL_ERROR = (
    -32700, -32600, -32601, -32602, -32603,
)  # fmt: skip
AUTH_REQUIRED, NOT_FOUND, CANCELLED = -32000, -32002, -32800
UNSUPPORTED_VERSION = -32022

Body = Mapping[str, object]
"""Params or a result on their way out, as a plain or a typed dictionary."""
Handler = Callable[[str, Json], Awaitable[Body | None]]

log = logging.getLogger(__name__)


class RpcError(Failure):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class Peer:
    def __init__(self, stream: AnyByteStream, handle: Handler) -> None:
        self._stream, self._handle = stream, handle
        self._ids = itertools.count(1)
        self._awaited: dict[int, Callable[[Json], None]] = {}
        self._serving: dict[int | str, anyio.CancelScope] = {}
        self._unsent = bytearray()
        self._has_unsent, self._was_sent = anyio.Event(), anyio.Event()
        self._sending = self._closed = False
        self.withdraws = False
        """Whether the other end is told when a request of ours no longer needs its answer."""

    async def run(self) -> None:
        """Serve until the other end goes away."""
        async with anyio.create_task_group() as connection:
            connection.start_soon(self._write, connection.cancel_scope)
            try:
                async with anyio.create_task_group() as handlers:
                    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                        async for line in lines(self._stream, MAX_LINE_BYTES):
                            self._receive(line, handlers)
                    self._hang_up()
                    # A client may close its side and still read the answers.
                    handlers.cancel_scope.deadline = anyio.current_time() + GRACE_SECONDS
                with anyio.move_on_after(1):
                    await self.flushed()
            finally:
                self._hang_up()
                connection.cancel_scope.cancel()

    @property
    def is_closed(self) -> bool:
        return self._closed

    def notify(self, method: str, params: Body) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Body) -> Json:
        id, answered, response = next(self._ids), anyio.Event(), Json()

        def settle(message: Json) -> None:
            response.update(message)
            answered.set()

        self._awaited[id] = settle
        self._send({"id": id, "method": method, "params": params})
        if self._closed:
            self._hang_up()
        try:
            await answered.wait()
        finally:
            if self._awaited.pop(id, None) and self.withdraws:
                self.notify("$/cancel_request", {"requestId": id})
        error = response.get("error")
        if error:
            error = error if isinstance(error, dict) else {"message": error}
            raise RpcError(error.get("code", INTERNAL_ERROR), str(error.get("message")))
        result = response.get("result") or {}  # Neovim answers null, or [] for {}
        if not isinstance(result, dict):
            raise RpcError(INTERNAL_ERROR, str(result))
        return result

    async def keep_pace(self) -> None:
        """Wait while the other end is far behind with its reading."""
        while len(self._unsent) > MAX_UNSENT_BYTES and not self._closed:
            await self._was_sent.wait()

    async def flushed(self) -> None:
        while self._unsent or self._sending:
            await self._was_sent.wait()

    def _receive(self, line: bytes | TooLong, handlers: TaskGroup) -> None:
        if isinstance(line, TooLong):
            if not line.ends:
                self._refuse(INVALID_REQUEST, f"A message is over {MAX_LINE_BYTES >> 20} MB.")
            return None
        if not line.strip():
            return None
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            return self._refuse(PARSE_ERROR, f"A line is not JSON: {error}")
        if not isinstance(message, dict) or not isinstance(message.get("id"), int | str | None):
            return self._refuse(INVALID_REQUEST, "A message must be a JSON-RPC object.")
        id, method, params = message.get("id"), message.get("method"), message.get("params") or {}
        if method is None and ("result" in message or "error" in message):
            if isinstance(id, int) and id in self._awaited:
                self._awaited.pop(id)(message)
        elif not isinstance(method, str) or not isinstance(params, dict):
            self._refuse(INVALID_REQUEST, "A request needs a method, and an object as params.", id)
        elif method == "$/cancel_request":
            target = params.get("requestId")
            if isinstance(target, int | str) and target in self._serving:
                self._serving[target].cancel()
        elif id is None:
            handlers.start_soon(self._outcome, method, params)
        else:
            self._serving[id] = anyio.CancelScope()
            handlers.start_soon(self._answer, id, method, params, self._serving[id])
        return None

    async def _answer(self, id: Any, method: str, params: Json, scope: anyio.CancelScope) -> None:
        outcome = _error(CANCELLED, "The request was cancelled.")
        try:
            with scope:
                outcome = await self._outcome(method, params)
        finally:
            self._serving.pop(id, None)
            self._send({"id": id, **outcome})

    async def _outcome(self, method: str, params: Json) -> Json:
        try:
            return {"result": await self._handle(method, params) or {}}
        except Exception as error:
            failure = Failure.of(error)
            if failure is not error:
                log.error("%s failed", method, exc_info=error)
            if isinstance(failure, RpcError):
                return _error(failure.code, str(failure), failure.data)
            return _error(INTERNAL_ERROR, str(failure))

    def _refuse(self, code: int, message: str, id: int | str | None = None) -> None:
        self._send({"id": id, **_error(code, message)})
        log.warning(message)

    def _send(self, message: Json) -> None:
        self._unsent += encode({"jsonrpc": "2.0", **message}) + b"\n"
        self._has_unsent.set()

    async def _write(self, connection: anyio.CancelScope) -> None:
        try:
            while True:
                await self._has_unsent.wait()
                data, self._unsent = bytes(self._unsent), bytearray()
                self._has_unsent, self._sending = anyio.Event(), True
                await self._stream.send(data)
                self._sending = False
                self._was_sent.set()
                self._was_sent = anyio.Event()
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            connection.cancel()

    def _hang_up(self) -> None:
        self._closed = True
        while self._awaited:
            self._awaited.popitem()[1](_error(INTERNAL_ERROR, "The connection closed."))


def _error(code: int, message: str, data: Json | None = None) -> Json:
    error: Json = {"code": code, "message": message}
    if data is not None:
        error["data"] = data
    elif code == INTERNAL_ERROR:  # Zed shows its `details` alone, and otherwise the raw JSON
        error["data"] = {"details": message}
    return {"error": error}
