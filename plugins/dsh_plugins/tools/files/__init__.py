"""The file tools: `read`, `write`, `edit`, `multi_edit` and `apply_patch`."""

import re
from typing import Annotated

from msgspec import Meta, Struct, structs

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams import markdown
from dsh_acp.seams.edits import Edits
from dsh_acp.seams.files import Files
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.tools.files.editing import patching, replacing, writing
from dsh_plugins.tools.files.reading import Span, show

needs = (Tools, Edits, Files, Options, Session)
wants = (Images,)

MAX_LINES = 2000

Positive = Annotated[int, Meta(ge=1)]


class Settings(Table, frozen=True):
    patch_models: str = r"gpt-(4\.1|[5-9]|oss)|codex|\bo[34]\b"
    """A regular expression for the models that are offered `apply_patch`."""


class Replacement(Struct, frozen=True):
    old_string: str
    new_string: str
    replace_all: bool = False


def apply(ctx: Context, settings: Settings) -> None:
    tools, session = ctx[Tools], ctx[Session]
    patch_models = re.compile(settings.patch_models, re.IGNORECASE)

    @tools.add(ctx, kind="read")
    async def read(
        call: Call, file_path: str, offset: int = 1, limit: Positive = MAX_LINES
    ) -> Intent:
        """Read `limit` numbered lines of a file from line `offset`, or pages of a PDF, or cells of
        a notebook. Also shows an image or a folder. Paths may be relative to the workspace."""
        path, offset = session.path(file_path), offset or 1
        title = f"Read {markdown.name(session.label(path))}"
        unit = {".pdf": "pages", ".ipynb": "cells"}.get(path.suffix.lower(), "lines")
        if offset < 0:
            title += f" (the last {-offset} {unit})"
        elif (offset, limit) != (1, MAX_LINES):
            title += f" ({unit} {offset}-{offset + limit - 1})"
        line = offset if offset > 0 and unit == "lines" else None
        # The default limit saves the model's context, so it does not apply to a program's call.
        asked = Span(offset, limit if call.arguments.get("limit") else None)
        return Intent(title, lambda: show(ctx, path, asked, limit), reads=(path,), line=line)

    @tools.add(ctx, kind="edit")
    async def write(file_path: str, content: str) -> Intent:
        """Create a file, or replace one that you have read. For part of a file, use `edit`."""
        return await writing(ctx, session.path(file_path), content)

    @tools.add(ctx, kind="edit")
    async def edit(
        file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> Intent:
        """Replace text in a file. `old_string` must match exactly, without the line numbers, and
        only once unless `replace_all` is set."""
        return await replacing(
            ctx, session.path(file_path), [(old_string, new_string, replace_all)]
        )

    @tools.add(ctx, kind="edit")
    async def multi_edit(
        file_path: str, edits: Annotated[list[Replacement], Meta(min_length=1)]
    ) -> Intent:
        """Make several replacements in one file, in order: all of them or none."""
        return await replacing(ctx, session.path(file_path), list(map(structs.astuple, edits)))

    @tools.add(ctx, kind="edit")
    async def apply_patch(input: str, workdir: str = ".") -> Intent:
        """Change files with a patch, from `*** Begin Patch` to `*** End Patch`. It holds
        `*** Add File: PATH`, `*** Delete File: PATH`, and `*** Update File: PATH` with an optional
        `*** Move to: PATH` and `@@` hunks."""
        return await patching(ctx, input, workdir)

    @ctx.wrap(Assemble)
    async def offer_what_the_model_knows(point: Assemble, next: Next[Prefix]) -> Prefix:
        # A tool that is not offered costs no tokens, and still works for a model that knows it.
        hidden = {"multi_edit"}
        if not patch_models.search(ctx[Options].get("model")):
            hidden.add("apply_patch")
        point.filters += (lambda name: name not in hidden,)
        return await next()
