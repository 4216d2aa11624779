"""`read`, `write` and `edit`. A file is changed only from the state that the model last saw."""

import hashlib
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams import markdown, text
from dsh_acp.seams.events import Event, Prompted
from dsh_acp.seams.files import Files
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, Result, ToolError, Tools

needs = (Tools, Files, Session)
wants = (Images,)

MAX_LINES = 2000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")

FilePath = Annotated[str, Meta(description="Absolute, or relative to the workspace")]
Positive = Annotated[int, Meta(ge=1)]


class FileSeen(Event, frozen=True):
    type = "file/seen"
    path: str
    hash: str


def apply(ctx: Context) -> None:
    tools, files, session = ctx[Tools], ctx[Files], ctx[Session]
    seen: dict[str, str] = {}
    session.watch(ctx, FileSeen, lambda event: seen.update({event.path: event.hash}), seen.clear)

    def note_seen(path: Path, data: bytes) -> None:
        session.append(FileSeen(str(path), hashlib.sha256(data).hexdigest()))

    async def current(path: Path) -> bytes | None:
        try:
            return await files.read(path)
        except FileNotFoundError:
            return None

    def was_attached(data: bytes) -> bool:
        """Whether the last prompt held this very text, which makes reading it a wasted step."""
        prompt, whole = session.last(Prompted), f">\n{text.decode(data)}\n</attachment>"
        parts = prompt.content if prompt else ()
        return any(isinstance(part, Text) and part.text.endswith(whole) for part in parts)

    def require_seen(path: Path, data: bytes) -> None:
        if seen.get(str(path)) == hashlib.sha256(data).hexdigest() or was_attached(data):
            return
        if str(path) in seen:
            raise ToolError(f"{session.label(path)} has changed since you read it. Read it again.")
        raise ToolError(f"Read {session.label(path)} before changing it.")

    def change(path: Path, old: bytes | None, new: bytes) -> Intent:
        name = session.label(path)

        async def run() -> str:
            if await current(path) != old:
                raise ToolError(f"{name} changed while this waited for approval. Read it again.")
            await files.write(path, new)
            note_seen(path, saved := await files.read(path))
            formatted = " It was reformatted on saving; read it before editing it again."
            return f"{'Created' if old is None else 'Changed'} {name}.{formatted * (saved != new)}"

        diff, line = text.diff(path, old, new)
        title = f"{'Create' if old is None else 'Edit'} {name}"
        return Intent(title, run, writes=(path,), diffs=(diff,), line=line)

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
            note_seen(path, data)
            return page

        lines = f" (lines {offset}-{offset + limit - 1})" * ((offset, limit) != (1, MAX_LINES))
        return Intent(
            f"Read {markdown.name(session.label(path))}{lines}", run, reads=(path,), line=offset
        )

    @tools.add(ctx, kind="edit")
    async def write(file_path: FilePath, content: str) -> Intent:
        """Create a file, or replace one that you have read. For part of a file, use `edit`."""
        path = session.path(file_path)
        if (old := await current(path)) is not None:
            require_seen(path, old)
        return change(path, old, text.rewrite(old or b"", content))

    @tools.add(ctx, kind="edit")
    async def edit(
        file_path: FilePath, old_string: str, new_string: str, replace_all: bool = False
    ) -> Intent:
        """Replace text in a file that you have read. `old_string` must match exactly, without the
        line numbers, and only once unless `replace_all` is set."""
        path = session.path(file_path)
        old = await files.read(path)
        require_seen(path, old)
        return change(path, old, text.replace(old, old_string, new_string, replace_all))
