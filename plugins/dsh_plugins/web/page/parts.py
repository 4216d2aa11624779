"""Serves what plugins add to the page: their modules, and their routes."""

import hashlib
import logging
import os
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.web import FindPageParts, PagePart, scope_of

MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}

log = logging.getLogger(__name__)


class Parts:
    """A browser sends no token with an `import`, so a module's address is a secret of its own.

    It is a hash of the text, which also makes the browser load a module that has changed.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._salt = ctx, os.urandom(32)
        self._files: dict[str, bytes] = {}

    async def listing(self, request: Request) -> Response:
        listed = [
            {
                "row": part.row,
                "module": self._address(part.row, part.module, ".js"),
                "style": (part.style and self._address(part.row, part.style, ".css")) or None,
            }
            for part in await self._parts(request.query_params.get("session"))
        ]
        return Response(encode({"parts": listed}), media_type="application/json")

    async def file(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files:
            return PlainTextResponse("There is no such file.", 404)
        return Response(self._files[name], media_type=MEDIA_TYPES[Path(name).suffix])

    async def data(self, request: Request) -> Response:
        row, name = request.path_params["row"], request.path_params["route"]
        try:
            asked = msgspec.json.decode(await request.body(), type=Json)
        except ValueError as error:
            raise Failure(f"Send a JSON object: {error}") from None
        parts = (part for part in await self._parts(asked.get("session")) if part.row == row)
        route = next((part.routes[name] for part in parts if name in part.routes), None)
        if route is None:
            raise Failure(f"No running plugin `{row}` has a route `{name}`.")
        try:
            answer = await route(asked)
            if isinstance(answer, Path):
                return FileResponse(answer, media_type="application/octet-stream")
            return Response(encode(answer), media_type="application/json")
        except Exception as error:
            failure = Failure.of(error)
            if failure is not error:
                log.error("the route %s of %s failed", name, row, exc_info=error)
            raise failure from error

    async def _parts(self, session: object) -> list[PagePart]:
        scope = scope_of(self._ctx, session) or self._ctx.scope
        await scope.loaded()
        return await scope.owner.collect(FindPageParts())

    def _address(self, row: str, content: bytes, suffix: str) -> str:
        name = hashlib.sha256(self._salt + encode(row) + content).hexdigest() + suffix
        self._files[name] = content
        return f"/plugins/{name}"
