"""What `/undo PATH` and `/undo PATH:LINE` mean."""

import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.own_work import is_within, places, recorded_name
from dsh_acp.seams.changes import ABSENT, Changes, Hunk, Work
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session

USAGE = (
    "Write `/undo`, `/undo PATH`, `/undo PATH:LINE`, `/undo files`, `/undo conversation` or "
    "`/undo rest`."
)


class Part(Struct, frozen=True):
    place: str
    """A file or folder, as a `Change` spells it."""
    name: str
    only: Work | None = None
    """The file with the one hunk that is meant, if it is not all of the place."""


async def part_meant(ctx: Context, typed: str, changed: Collection[str]) -> Part:
    place = await recorded_name(ctx[Session], ctx[Files], typed)
    if any(is_within(path, place) for path in changed):
        return Part(place, code(place))
    with_line = re.fullmatch(r"(.+):(\d{1,9})", typed.strip("`\"'"))
    if with_line:
        place = await recorded_name(ctx[Session], ctx[Files], with_line[1].strip("`\"'"))
    if not with_line or not (found := await ctx[Changes].work(0, [place])):
        raise Failure(f"This thread has changed nothing at {code(place)}. {USAGE}")
    work, line = found[0], int(with_line[2])
    name = code(f"{place}:{line}")
    if not work.hunks:
        raise Failure(f"{code(place)} can only go back as a whole. Leave out the line.")
    if (hunk := _at(work, line)) is None:
        known = places((place, hunk.line) for hunk in work.hunks)
        raise Failure(f"This thread has no hunk at {name}. Its hunks begin at {known}.")
    if hunk.shared:
        raise Failure(f"{name} is left alone, because you or another program changed it too.")
    if work.change.before == ABSENT and hunk.new == work.lines:
        return Part(place, code(place))  # the hunk is the whole of a new file
    return Part(place, name, replace(work, hunks=(hunk,)))


def _at(work: Work, line: int) -> Hunk | None:
    """The hunk that has this line, or else a deletion just above or below it."""
    holding = (hunk for hunk in work.hunks if hunk.start < line <= hunk.end)
    beside = (hunk for hunk in work.hunks if not hunk.new and line in (hunk.start, hunk.line))
    return next(holding, None) or next(beside, None)
