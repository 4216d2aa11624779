"""`read`, `write` and `edit`. A file is changed only from the state that the model last saw."""

from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams import markdown, text
from dsh_acp.seams.edits import Edit, Edits
from dsh_acp.seams.files import Files
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, Result, Tools

needs = (Tools, Edits, Files, Session)
wants = (Images,)

MAX_LINES = 2000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")

FilePath = Annotated[str, Meta(description="Absolute, or relative to the workspace")]
Positive = Annotated[int, Meta(ge=1)]


def apply(ctx: Context) -> None:
    tools, edits, files, session = ctx[Tools], ctx[Edits], ctx[Files], ctx[Session]

    @tools.add(ctx, kind="read")
    async def read(
        file_path: FilePath, offset: Positive = 1, limit: Positive = MAX_LINES
    ) -> Intent:
        """Read `limit` lines of a file, numbered, from line `offset`. Also shows an image."""
        path = session.path(file_path)

        async def run() -> Result | str:
            data = await files.read(path)
            if path.suffix.lower() in IMAGE_SUFFIXES and (images := ctx.get(Images)):
                return Result((Text(f"The image {session.label(path)}:"), images.admit(data)))
            page = text.numbered(data, offset, limit)
            edits.note_seen(path, data)
            return page

        lines = f" (lines {offset}-{offset + limit - 1})" * ((offset, limit) != (1, MAX_LINES))
        return Intent(
            f"Read {markdown.name(session.label(path))}{lines}", run, reads=(path,), line=offset
        )

    @tools.add(ctx, kind="edit")
    async def write(file_path: FilePath, content: str) -> Intent:
        """Create a file, or replace one that you have read. For part of a file, use `edit`."""
        path = session.path(file_path)
        if (old := await edits.current(path)) is not None:
            edits.require_seen(path, old)
        return await edits.intent([Edit(path, old, text.rewrite(old or b"", content))])

    @tools.add(ctx, kind="edit")
    async def edit(
        file_path: FilePath, old_string: str, new_string: str, replace_all: bool = False
    ) -> Intent:
        """Replace text in a file that you have read. `old_string` must match exactly, without the
        line numbers, and only once unless `replace_all` is set."""
        path = session.path(file_path)
        old = await files.read(path)
        edits.require_seen(path, old)
        return await edits.intent(
            [Edit(path, old, text.replace(old, old_string, new_string, replace_all))]
        )
