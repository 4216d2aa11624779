"""Merges a worktree's changes into the workspace, by three-way merge. Conflicts are left alone.

The merge is not logged as a change of the session's. The session's hunks are in the log already,
and what the user wrote in the worktree stays the user's.
"""

import os
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import merging
from dsh_acp.lib.asking import confirm
from dsh_acp.lib.naming import named
from dsh_acp.lib.patches import MAX_FILE_BYTES, diff_of_change
from dsh_acp.lib.restorer import Restorer
from dsh_acp.lib.versions import version_of
from dsh_acp.seams.changes import ABSENT, Change, Changes, State
from dsh_acp.seams.files import Files
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_acp.seams.worktrees import Version, Worktree, Worktrees
from dsh_plugins.changes.moving.losses import loses_work

MAX_DIFFS = 10


class Merged(Struct, frozen=True):
    result: Version | None
    """What the workspace should hold."""
    base: Version | None
    """The version from which the worktree's changes are still unmerged."""
    conflicts: tuple[int, ...] = ()
    """Their lines in the worktree's file, or 0 for all of it."""


async def merge(ctx: Context, worktree: Worktree) -> tuple[list[str], list[tuple[str, int]]]:
    """Returns the paths that changed, and the places of the conflicts."""
    recorded, cwd = ctx.scope[Changes], ctx[Session].cwd
    files = (await ctx[Worktrees].contents(worktree)).files
    names = {_recorded_name(worktree, name): name for name in files}
    now = await recorded.capture(names, keep=True)
    typed = await recorded.capture(names, unsaved=True)
    if unsaved := [path for path in names if typed[path] != now[path]]:
        raise Failure(f"Nothing was merged. Save these in the editor first: {named(unsaved)}.")
    outcomes: dict[str, Merged] = {}
    planned: list[Change] = []
    at_risk: list[str] = []

    def plan() -> None:
        for path, name in names.items():
            (base, ours), theirs = files[name], version_of(now[path], recorded.content)
            if theirs is None and now[path] != ABSENT:
                outcomes[path] = Merged(None, base, (0,))
                continue
            outcome = outcomes[path] = _merged(base, ours, theirs)
            if outcome.result != theirs:
                planned.append(Change(path, now[path], _state(outcome.result, now[path], recorded)))
                if loses_work(Path(worktree.original, name), theirs, outcome.result):
                    at_risk.append(path)

    await run_sync(plan)
    if at_risk and not await _may_overwrite(ctx, at_risk):
        outcomes |= {path: Merged(None, files[names[path]][0], (0,)) for path in at_risk}
        planned = [change for change in planned if change.path not in at_risk]
    restorer = Restorer(ctx.scope[Files], cwd, recorded.content)
    paths = [change.path for change in planned]

    async def run() -> str:
        if await recorded.capture(names, unsaved=True) != now:  # the question took time
            raise Failure("The workspace's files changed meanwhile. Merge again.")
        async with recorded.editing(paths):
            await restorer.write(planned)
        return f"Merged {named(restorer.done)}."

    if planned:
        writes, detail = tuple(cwd / path for path in paths), f"Change {named(paths)}."
        title = f"Merge the worktree {worktree.name}"
        content = partial(recorded.content, limit=MAX_FILE_BYTES)
        drawn = (diff_of_change(cwd / each.path, each, content) for each in planned[:MAX_DIFFS])
        diffs = await run_sync(tuple, filter(None, drawn))
        intent = Intent(title, run, writes=writes, diffs=diffs, detail=detail, restores="merge")
        call = Call(new_call_id(), "/worktree", {}, by_user=True)
        result = await ctx.scope[Tools].perform(call, "edit", intent)
        if result.failed:
            how_much = "Not all" if restorer.done else "Nothing"
            raise Failure(f"{how_much} was merged. {'' if result.refused else result.text}".strip())
    failed = set(paths) - restorer.done
    bases = {names[path]: each.base for path, each in outcomes.items() if path not in failed}
    await ctx[Worktrees].mark_merged(worktree, bases)
    conflicts = [(path, line) for path, each in outcomes.items() for line in each.conflicts]
    return sorted(restorer.done), [*conflicts, *((path, 0) for path in sorted(failed))]


async def _may_overwrite(ctx: Context, paths: list[str]) -> bool:
    question = "Overwrite uncommitted work in the workspace?"
    detail = f"The worktree has removed or rewritten uncommitted changes in {named(paths)}."
    return await confirm(ctx, "/worktree", question, detail, "Overwrite", "Leave these files alone")


def _merged(base: Version | None, ours: Version | None, theirs: Version | None) -> Merged:
    if theirs in (base, ours):
        return Merged(ours, ours)
    old, new, other = map(_lines, (base, ours, theirs))
    if not (base and ours and theirs) or old is None or new is None or other is None:
        return Merged(theirs, base, (0,))
    edits = merging.edits_between(old, new)
    lines, conflicts = merging.merge(old, edits, other)
    left, places, shift = set(conflicts), [], 0
    for edit in edits:
        if edit in left:
            places.append(edit.start + shift + 1)
        shift += len(edit.new) - (edit.end - edit.start)
    rest = merging.applied(old, (edit for edit in edits if edit not in left))
    result = Version(theirs.kind if ours.kind == base.kind else ours.kind, merging.joined(lines))
    return Merged(result, Version(ours.kind, merging.joined(rest)), tuple(places))


def _lines(version: Version | None) -> tuple[bytes, ...] | None:
    return merging.lines_of(version.data) if version and version.kind != "link" else None


def _state(version: Version | None, now: State, recorded: Changes) -> State:
    if version is None:
        return ABSENT
    if version.kind == "link":
        return State("link", content=os.fsdecode(version.data))
    mode = now.mode if now.kind == "file" else 0o644
    if (version.kind == "executable") != bool(mode & 0o100):
        mode = mode & ~0o111 if mode & 0o100 else mode | (mode & 0o444) >> 2
    return State("file", mode, recorded.keep(version.data))


def _recorded_name(worktree: Worktree, name: str) -> str:
    path, workspace = Path(worktree.original, name), Path(worktree.original, worktree.prefix)
    return str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
