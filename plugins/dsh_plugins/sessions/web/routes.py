"""What the server offers: the page, the list of sessions, ACP, and a session's growing log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import ByteStream
from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.acp import Server
from dsh_acp.seams.archive import Archive
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.store import Store, Summary
from dsh_plugins.sessions.web import STATIC
from dsh_plugins.sessions.web.trace import Family

SUBPROTOCOL = "dsh-acp"
POLL_SECONDS = 0.2


class Lines(ByteStream):
    """A WebSocket with a JSON message in each frame, as a stream with one on each line."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def receive(self, max_bytes: int = 0) -> bytes:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise anyio.EndOfStream
        data: bytes = message.get("bytes") or (message.get("text") or "").encode()
        return data.replace(b"\n", b" ") + b"\n"

    async def send(self, item: bytes) -> None:
        with _as_broken():
            for line in item.splitlines():
                await self._socket.send_text(line.decode())

    async def send_eof(self) -> None:
        with _as_broken():
            await self._socket.close()

    aclose = send_eof


def application(ctx: Context, cwd: Path) -> Starlette:
    async def page(_: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def sessions(request: Request) -> Response:
        asked = request.query_params
        where, cursor = None if "all" in asked else cwd, None
        if words := asked.get("search"):
            found = [_entry(h.session, h.excerpt) for h in await ctx[Archive].search(words, where)]
        else:
            summaries, cursor = await run_sync(ctx[Store].page, where, asked.get("cursor"))
            found = list(map(_entry, summaries))
        return _json({"cwd": str(cwd), "sessions": found, "cursor": cursor})

    async def session(request: Request) -> Response:
        return _json(_entry(await run_sync(ctx[Store].summary, request.path_params["id"])))

    async def acp(socket: WebSocket) -> None:
        await socket.accept(SUBPROTOCOL)
        await ctx[Server].serve(Lines(socket))

    async def log(socket: WebSocket) -> None:
        await socket.accept(SUBPROTOCOL)
        stream = Lines(socket)
        with suppress(anyio.EndOfStream, anyio.BrokenResourceError):
            try:
                family = await run_sync(Family, ctx, socket.path_params["id"])
                while True:
                    if batches := await run_sync(family.news):
                        await stream.send(encode(batches))
                    with anyio.move_on_after(POLL_SECONDS):
                        await stream.receive()  # the page says nothing, until it leaves
            except Failure as failure:
                await stream.send(encode({"error": str(failure)}))

    routes = [
        Route("/", page),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/sessions", sessions),
        Route("/sessions/{id}", session),
        WebSocketRoute("/sessions/{id}/log", log),
        WebSocketRoute("/acp", acp),
    ]
    return Starlette(routes=routes, exception_handlers={Failure: _explain})


def _entry(summary: Summary, excerpt: str = "") -> Json:
    header, title = summary.header, summary.title or "Untitled"
    known = {"id": header.id, "cwd": header.cwd, "title": title, "updated": summary.updated}
    return known | {"excerpt": excerpt}


def _json(value: Json) -> Response:
    return Response(encode(value), media_type="application/json")


def _explain(_: Request, failure: Exception) -> Response:
    return PlainTextResponse(str(failure), 400)


@contextmanager
def _as_broken() -> Iterator[None]:
    try:
        yield
    except (WebSocketDisconnect, RuntimeError) as error:  # the latter, once it has been closed
        raise anyio.BrokenResourceError from error
