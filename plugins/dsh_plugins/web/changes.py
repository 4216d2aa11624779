"""The page's Changes panel. It only shows: its buttons type the usual commands."""

from collections.abc import Sequence
from itertools import takewhile

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.changes import Changes, FilesChanged, Hunk, Work
from dsh_acp.seams.checks import Checked
from dsh_acp.seams.data import Json
from dsh_acp.seams.session import Session
from dsh_acp.seams.web import add_to_page

needs = (Session,)
wants = (Changes,)

MAX_FILES = 100
MAX_HUNKS = 50
MAX_LINES = 200
MAX_COLUMNS = 500


def _file(work: Work) -> Json:
    hunks = () if work.change.ignored else work.hunks
    remark = ""
    if work.change.before.kind == "absent":
        remark = "created"
    elif work.now.kind == "absent":
        remark = "deleted"
    elif work.change.ignored:
        remark = "ignored by git"
    elif len(hunks) > MAX_HUNKS:
        remark = f"the first {MAX_HUNKS} of {len(hunks)} hunks"
    shown = [_hunk(hunk) for hunk in hunks[:MAX_HUNKS]]
    return {"path": work.path, "remark": remark, "prompts": work.prompts, "hunks": shown}


def _hunk(hunk: Hunk) -> Json:
    old, new = _lines(hunk.old), _lines(hunk.new)
    more = len(hunk.old) + len(hunk.new) - len(old) - len(new)
    about = {"line": hunk.line, "prompts": hunk.prompts, "shared": hunk.shared}
    return {"old": old, "new": new, "more": more, **about}


def _lines(lines: Sequence[bytes]) -> list[str]:
    masked = (redact(text.decode(line)).removesuffix("\n") for line in lines[:MAX_LINES])
    return [line if len(line) <= MAX_COLUMNS else f"{line[:MAX_COLUMNS]}…" for line in masked]


def _verdict(session: Session) -> str:
    checked = session.last(Checked)
    if checked is None:
        return ""
    later = takewhile(lambda record: record.event is not checked, reversed(session.records))
    if any(isinstance(record.event, FilesChanged) for record in later):
        return "○ Files have changed since the last check."
    return f"At the last check:\n\n{checked.text}"


def apply(ctx: Context) -> None:
    async def changes(_: Json) -> Json:
        work = await ctx[Changes].work()
        files = [_file(each) for each in work[:MAX_FILES]]
        return {"files": files, "more": len(work) - len(files), "verdict": _verdict(ctx[Session])}

    add_to_page(ctx, __file__, changes)
