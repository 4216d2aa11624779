"""Keeps results short and plain. On a laptop, a page of output takes the model a minute to read."""

import re

from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams import markdown
from dsh_acp.seams.edits import ALL_LINES, FileSeen
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import PostExecute, Result

needs = (Session,)

PAGE_CHARACTERS = 8000
HEAD_CHARACTERS = 400
TAIL_CHARACTERS = 1200

_NUMBERED_LINES = re.compile(r"(?:\d+\t.*\n?)+")


def apply(ctx: Context) -> None:
    session = ctx[Session]

    def note_as_cut(path: str) -> None:
        """Log the file as not seen whole, so that `write` does not replace what is cut."""
        if seen := next((e for e in reversed(session.all(FileSeen)) if e.path == path), None):
            session.append(structs.replace(seen, unseen=ALL_LINES))

    @ctx.wrap(PostExecute)
    async def shorten(point: PostExecute, next: Next[Result]) -> Result:
        result = await next()
        if point.call.name == "draft" or not all(isinstance(p, Text) for p in result.content):
            return result
        if point.call.name == "read" and not result.failed:
            text = _as_a_block(session.label(point.intent.reads[0]), result.text)
            if len(result.text) > PAGE_CHARACTERS:
                note_as_cut(str(point.intent.reads[0]))
        else:  # the model miscopies a long path, and a relative one does as well
            text = _ends(result.text.replace(f"{session.cwd}/", ""))
        return structs.replace(result, content=(Text(text),))


def _as_a_block(name: str, page: str) -> str:
    """A page of a file without its line numbers, which the model would copy into its edits."""
    numbered = _NUMBERED_LINES.match(page)
    if not numbered:
        return f"{name}:\n{_ends(page)}"
    lines, remark = numbered[0], page[numbered.end() :]
    if len(lines) > PAGE_CHARACTERS:
        lines = lines[:PAGE_CHARACTERS].rpartition("\n")[0]
        following = int(lines.partition("\t")[0]) + lines.count("\n") + 1
        remark = f"(There is more. Read on with offset={following}.)"
    block = markdown.block(re.sub(r"(?m)^\d+\t", "", lines))
    return f"{name}:\n{block}\n{remark}".rstrip()


def _ends(text: str) -> str:
    left_out = len(text) - HEAD_CHARACTERS - TAIL_CHARACTERS
    if left_out < 100:
        return text
    return (
        f"{text[:HEAD_CHARACTERS]}\n[{left_out:,} characters left out]\n{text[-TAIL_CHARACTERS:]}"
    )
