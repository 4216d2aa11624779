"""Sessions in a browser, and what plugins add to that page."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Context, Failure, Question, Scope
from dsh_acp.seams.data import Json
from dsh_acp.seams.session import Session

Route = Callable[[Json], Awaitable[object]]
"""Takes what the page sent, and returns anything that JSON can hold, or the `Path` of a file."""


class WebPage(Protocol):
    """The local page of `dsh-acp web`, and its Trajectory as a file."""

    async def serve(self, cwd: Path, port: int, announce: Callable[[str], None]) -> None:
        """Serve until cancelled. Port 0 is any free one. `announce` gets the link to open."""

    def export(self, id: str) -> str:
        """A session's Trajectory as one HTML document that loads nothing else."""


class PagePart(Struct, frozen=True):
    row: str
    module: bytes
    style: bytes
    routes: Mapping[str, Route]


class FindPageParts(Question[list[PagePart]]):
    """The page asks this of the shared rows, and of the rows of a session that it has open."""


def add_to_page(ctx: Context, file: str, *routes: Route) -> None:
    """Have the page load the `.js` and any `.css` that are named like `file`, your `__file__`.

    They are read now, since trust covers them as they now are. Each route has its function's name.
    """
    module, style = Path(file).with_suffix(".js"), Path(file).with_suffix(".css")
    if not module.is_file():
        raise Failure(f"its module for the page must be {module}.")
    sheet = style.read_bytes() if style.is_file() else b""
    part = PagePart(ctx.name, module.read_bytes(), sheet, {each.__name__: each for each in routes})
    ctx.on(FindPageParts)(lambda _: [part])


def scope_of(ctx: Context, session: object) -> Scope | None:
    """The scope of the session with this id, if it is open in this process."""
    scopes = ctx.scope.children
    return next((s for s in scopes if (each := s.get(Session)) and each.id == session), None)
