"""Takes a session's hunks out of the files that others have changed too."""

from collections.abc import Sequence

from anyio.to_thread import run_sync
from msgspec import Struct, field

from dsh_acp.lib import merging
from dsh_acp.seams.changes import Change, Changes, Hunk, State, Work
from dsh_plugins.changes.rewind.history import History


class Separated(Struct):
    nets: dict[str, Change]
    """What to take back. Where others changed a text file too, only the session's hunks."""
    conflicts: dict[str, list[int]] = field(default_factory=dict)
    """For each such file, the lines that both have changed, numbered as they will be afterwards."""


async def separate(recorded: Changes, history: History) -> Separated:
    nets, separated = history.nets, Separated(dict(history.nets))
    files = [path for path, net in nets.items() if net.is_work and net.after.kind == "file"]
    now = await recorded.capture(files, unsaved=True)
    shared = [path for path in files if nets[path].mixed or nets[path].after != now[path]]
    found = await recorded.work(history.seq, shared, claim_all=history.claim_all)
    works = {work.path: work for work in found}
    for path in shared:
        work = works.get(path)
        if work is None:
            del separated.nets[path]  # somebody has taken it all back already
        elif work.lines is not None and work.change.before.kind == "file":
            own = [hunk for hunk in work.hunks if not hunk.shared]
            if own or work.changes_mode:
                mode = work.change.before.mode if work.changes_mode else work.now.mode
                separated.nets[path] = await run_sync(change_by, recorded, work, own, mode)
                separated.conflicts[path] = _lines_of_conflicts(work.hunks)
    return separated


def change_by(recorded: Changes, work: Work, hunks: Sequence[Hunk], mode: int) -> Change:
    """The change that leads to the present file from one with this mode and without these hunks."""
    content = recorded.keep(merging.joined(merging.without(work.lines or (), hunks)))
    return Change(work.path, State("file", mode, content), work.now, ignored=work.change.ignored)


def _lines_of_conflicts(hunks: Sequence[Hunk]) -> list[int]:
    lines, shift = [], 0
    for hunk in hunks:
        if hunk.shared:
            lines.append(hunk.line + shift)
        else:
            shift += len(hunk.old) - len(hunk.new)
    return lines
