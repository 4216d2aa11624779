"""What the server offers: the page, the list of sessions, ACP, and a session's growing log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import msgspec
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
from dsh_acp.seams.archive import Archive, words_in
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import Store, Summary
from dsh_plugins.web.page import STATIC, markdown
from dsh_plugins.web.page.export import document
from dsh_plugins.web.page.parts import Parts
from dsh_plugins.web.page.trace import Family

SUBPROTOCOL = "dsh-acp"
POLL_SECONDS = 0.2
HITS_PER_PAGE = 20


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
    with suppress(Failure):  # opening a chat tells of it
        ctx[Sessions].follow(cwd)

    async def page(_: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def sessions(request: Request) -> Response:
        asked = request.query_params
        where = None if "all" in asked else cwd
        if text := asked.get("search"):
            listing = await _search(ctx[Archive], text, where, asked.get("cursor", "0"))
        else:
            summaries, cursor = await run_sync(ctx[Store].page, where, asked.get("cursor"))
            listing = {"sessions": list(map(_entry, summaries)), "cursor": cursor}
        return _json({"cwd": str(cwd), **listing})

    async def session(request: Request) -> Response:
        summary = await run_sync(ctx[Store].summary, request.path_params["id"])
        state = {"claimed": ctx[Store].is_claimed(summary.header), "now": time.time_ns() // 10**6}
        return _json(_entry(summary) | state)

    async def export(request: Request) -> Response:
        return PlainTextResponse(await run_sync(document, ctx, request.path_params["id"]))

    async def fork(request: Request) -> Response:
        return _json({"id": await ctx[Sessions].fork(request.path_params["id"])})

    async def parse(request: Request) -> Response:
        try:
            texts = msgspec.json.decode(await request.body(), type=list[str])
        except ValueError as error:
            raise Failure(f"Send a JSON list of texts: {error}") from None
        return _json({"trees": await run_sync(lambda: list(map(markdown.tree, texts)))})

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

    parts = Parts(ctx)
    routes = [
        Route("/parts", parts.listing),
        Route("/plugins/{name}", parts.file),
        Route("/data/{row}/{route}", parts.data, methods=["POST"]),
        Route("/", page),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/sessions", sessions),
        Route("/sessions/{id}", session),
        Route("/sessions/{id}/export", export),
        Route("/sessions/{id}/fork", fork, methods=["POST"]),
        Route("/markdown", parse, methods=["POST"]),
        WebSocketRoute("/sessions/{id}/log", log),
        WebSocketRoute("/acp", acp),
    ]
    return Starlette(routes=routes, exception_handlers={Failure: _explain})


async def _search(archive: Archive, text: str, cwd: Path | None, cursor: str) -> Json:
    if not (cursor.isdecimal() and len(cursor) < 10):
        raise Failure("This search has no such `cursor`.")
    start, end = int(cursor), int(cursor) + HITS_PER_PAGE
    hits = await archive.search(text, cwd, end + 1)
    found = [_entry(h.session) | {"excerpt": h.excerpt, "seq": h.seq} for h in hits[start:end]]
    more = str(end) if len(hits) > end else None
    return {"sessions": found, "cursor": more, "words": words_in(text)}


def _entry(summary: Summary) -> Json:
    return {
        "id": summary.header.id,
        "cwd": summary.header.cwd,
        "title": summary.title or "Untitled",
        "created": summary.header.created,
        "updated": summary.updated,
        "excerpt": "",
    }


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
