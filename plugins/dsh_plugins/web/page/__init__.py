"""The web page: a list of sessions, a chat, and the Trajectory. Its own code is in `static/`."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.acp import Server
from dsh_acp.seams.archive import Archive
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import Store
from dsh_acp.seams.web import WebPage

needs = (Server, Sessions, Store)
wants = (Archive,)
provides = (WebPage,)

STATIC = Path(__file__).parent / "static"
EXTRA = ("starlette", "uvicorn", "websockets")


class LocalPage(WebPage):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def serve(self, cwd: Path, port: int, announce: Callable[[str], None]) -> None:
        if missing := [name for name in EXTRA if not find_spec(name)]:
            raise Failure(
                f"The page needs the `web` extra (missing: {', '.join(missing)}). "
                "In a clone, run: pipx install --force '.[web]' (or pip install '.[web]')"
            )
        from dsh_plugins.web.page.server import serve

        await serve(self._ctx, cwd, port, announce)

    def export(self, id: str) -> str:
        from dsh_plugins.web.page.export import document

        return document(self._ctx, id)


def apply(ctx: Context) -> None:
    ctx.provide(WebPage, LocalPage(ctx))
