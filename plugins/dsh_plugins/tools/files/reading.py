"""What `read` shows of a path: lines, a folder's names, an image, a PDF or a notebook."""

import io
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.lib.output import as_on_a_terminal
from dsh_acp.seams.edits import ALL_LINES, Edits, LineRanges
from dsh_acp.seams.files import Files, not_found
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Result, ToolError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
MAX_CELL_OUTPUT = 2000
QUICKER_THAN_A_THREAD_BYTES = 2**16


class Span(Struct, frozen=True):
    """The lines, pages or names that a call asked for. An offset below 0 counts from the end."""

    offset: int
    limit: int | None

    def within(self, count: int) -> range:
        start = max(0, count + self.offset) if self.offset < 0 else self.offset - 1
        return range(start, min(count, start + (self.limit or count)))


async def show(ctx: Context, path: Path, asked: Span, limit: int) -> Result:
    files, suffix, offset = ctx[Files], path.suffix.lower(), asked.offset
    try:
        data = await files.read(path)
    except FileNotFoundError:
        raise ToolError(await not_found(files, path)) from None
    except IsADirectoryError:
        names = await files.names(path)

        async def all_names() -> list[str]:
            return [names[index] for index in asked.within(len(names))]

        page = _paged("folder", "names", len(names), names.__getitem__, offset, limit)
        return Result.with_data(page, all_names)
    if suffix in IMAGE_SUFFIXES and (images := ctx.get(Images)):
        return Result((Text(f"The image {ctx[Session].label(path)}:"), images.admit(data)))
    if suffix == ".pdf":
        page, all_pages = await run_sync(_pdf, data, asked, limit, abandon_on_cancel=True)
        return Result.with_data(page, lambda: run_sync(all_pages, abandon_on_cancel=True))
    render = _notebook if suffix == ".ipynb" else text.page_of
    if len(data) < QUICKER_THAN_A_THREAD_BYTES:
        page, left_out = render(data, offset, limit)
    else:
        page, left_out = await run_sync(render, data, offset, limit)
    ctx[Edits].note_seen(path, data, left_out)

    async def all_text() -> str:
        if suffix == ".ipynb" and asked != Span(1, None):
            raise ToolError("A program gets a notebook's JSON. Leave out `offset` and `limit`.")
        lines, unread = _plain_lines(data, asked)
        if unread != left_out:
            ctx[Edits].note_seen(path, data, unread)
        return lines

    return Result.with_data(page, all_text)


def _plain_lines(data: bytes, asked: Span) -> tuple[str, LineRanges]:
    """The text without numbers or cuts, and the lines that were not asked for."""
    if not text.is_well_encoded(data):
        raise ToolError("This file is not UTF-8. Read it through `iconv`.")
    lines = io.StringIO(text.decode(data), newline="\n").readlines()
    span = asked.within(len(lines))
    around = ((1, span.start), (span.stop + 1, len(lines)))
    unread = tuple((first, last) for first, last in around if first <= last)
    return "".join(lines[span.start : span.stop]), unread


def _paged(
    whole: str, parts: str, count: int, part: Callable[[int], str], offset: int, limit: int
) -> str:
    if not count:
        return f"(The {whole} is empty.)"
    if offset < 0:
        offset = max(1, count + offset + 1)
    if offset > count:
        raise ToolError(f"The {whole} has only {count} {parts}.")
    page: list[str] = []
    size = 0
    for index in range(offset - 1, min(count, offset - 1 + limit)):
        shown = part(index)
        size += len(shown) + 1
        if page and size > text.MAX_PAGE_CHARACTERS:
            break
        page.append(shown)
    following = offset + len(page)
    if following <= count:
        page.append(f"(The {whole} has {count} {parts}. Read on with offset={following}.)")
    return "\n".join(page)


def _pdf(data: bytes, asked: Span, limit: int) -> tuple[str, Callable[[], str]]:
    """The pages that fit a result, and a function that gives all that were asked for."""
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, PyPdfError

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it remarks on every flaw that it fixes

    def page(index: int) -> str:
        words = pages[index].extract_text().strip() or "(No text. It may be a scan.)"
        return f"--- Page {index + 1} ---\n{words}"

    try:
        pages = PdfReader(io.BytesIO(data)).pages
        shown = _paged("PDF", "pages", len(pages), page, asked.offset, limit)
    except (PyPdfError, DependencyError) as error:
        raise ToolError(f"This PDF cannot be read: {error}") from None
    return shown, lambda: "\n".join(map(page, asked.within(len(pages))))


def _notebook(data: bytes, offset: int, limit: int) -> tuple[str, LineRanges]:
    try:
        cells = json.loads(text.decode(data))["cells"]
        shown = [_cell(number, cell) for number, cell in enumerate(cells, start=1)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return text.page_of(data, offset, limit)  # its lines are what it takes to fix it
    page = _paged("notebook", "cells", len(shown), shown.__getitem__, offset, limit)
    has_more = page != "\n".join(shown) or any(cell.get("outputs") for cell in cells)
    advice = "(The file is JSON: to edit it, match one line of a cell, escaped as in JSON.)"
    return f"{page}\n{advice}", ALL_LINES if cells and has_more else ()


def _cell(number: int, cell: Any) -> str:
    lines = [f"--- Cell {number} ({cell['cell_type']}) ---", "".join(cell["source"])]
    for output in cell.get("outputs", ()):
        kinds = output.get("data", {})
        words = "".join(output.get("text") or kinds.get("text/plain", ""))
        words += "\n".join(output.get("traceback", ()))
        words = as_on_a_terminal(words.encode(errors="replace")).rstrip()
        if len(words) > MAX_CELL_OUTPUT:
            words = f"{words[: MAX_CELL_OUTPUT // 2]}\n[cut]\n{words[-MAX_CELL_OUTPUT // 2 :]}"
        others = "".join(f" [{kind} is left out]" for kind in kinds if kind != "text/plain")
        lines += [f"Output:{others}", words]
    return "\n".join(lines)
