"""`/recover`: bringing back contents that are gone from the workspace. It overwrites nothing."""

import os
import stat
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from itertools import count
from pathlib import Path, PurePath

from anyio.lowlevel import checkpoint
from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git
from dsh_acp.lib.change_log import as_moved
from dsh_acp.lib.file_states import not_behind_links
from dsh_acp.lib.naming import named
from dsh_acp.lib.restorer import Restorer
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, Changes, FilesChanged, GitChanged, State
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Record, ToolCalled
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.store import WorkspaceMoved
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.changes.rewind.repositories import MAX_NAMED, Repair, repairs

USAGE = (
    "`/recover PATH` brings back a file, or all of those in a folder, and `/recover .` all in the "
    "workspace. Where the name is taken, the copy is put beside it."
)

HIDDEN = ".recovered-"
MAX_TAKEN_NAMES = 1000
MAX_STEM_BYTES = 200
"""A name has at most 255, and a copy's is longer than the original's."""

Copies = dict[str, list[State]]
"""For each path, newest first."""


async def recover(ctx: Context, text: str) -> str:
    session, files, recorded = ctx[Session], ctx[Files], ctx[Changes]
    root = await files.resolve(session.cwd)
    if text.strip("`'\"/") == ".git":
        return await _recover_history(ctx)
    copies, unkept = await run_sync(_copies, list(session.records), recorded)
    if text:
        copies = await run_sync(_within, copies, root, _meant(text, session, root))
    now = await recorded.capture(copies)
    gone = {
        path: missing
        for path, states in copies.items()
        if (missing := [state for state in states if state.content != now[path].content])
    }
    if not text:
        return await _listing(ctx, gone, unkept)
    changes, hiding = await _places(ctx, gone)
    if not changes:
        raise Failure(f"There is nothing to recover at {code(text)}. Type `/recover` for a list.")
    restorer = Restorer(files, session.cwd, recorded.content)

    async def run() -> str:
        # The question took time.
        free = await recorded.capture([change.path for change in changes])
        async with recorded.editing(free):
            for folder in hiding:  # first, so that no kill leaves a copy for git to see
                await files.write_saved(session.cwd / folder / ".gitignore", b"*\n")
            await restorer.write([change for change in changes if free[change.path] == ABSENT])
        return f"Recovered {named(restorer.done) or 'nothing'}."

    paths = [change.path for change in changes]
    writes = tuple(session.cwd / path for path in paths)
    detail = f"Create {named(paths)}."
    intent = Intent("Recover files", run, writes=writes, detail=detail, restores="recover")
    result = await ctx[Tools].perform(
        Call(new_call_id(), "/recover", {}, by_user=True), "edit", intent
    )
    if result.failed:
        raise Failure("Not all was recovered." if restorer.done else "Nothing was recovered.")
    failed = set(paths) - restorer.done
    return f"{result.text} Could not write {named(failed)}." if failed else result.text


async def _listing(ctx: Context, gone: Copies, unkept: Collection[str]) -> str:
    parts = [f"These can be recovered: {named(gone)}.", USAGE] if gone else []
    async with _repairs(ctx) as in_git:
        if names := [name for repair in in_git for name in repair.names()]:
            parts.append(f"`/recover .git` brings back {listed(names, MAX_NAMED)}.")
    if unkept:
        parts.append(f"There is no copy of an earlier version of these: {named(unkept)}.")
    return "\n\n".join(parts) or "Nothing is gone."


async def _recover_history(ctx: Context) -> str:
    async with _repairs(ctx) as in_git:
        if not in_git:
            raise Failure("No branch, tag, stash or repository is gone.")

        async def run() -> str:
            return " ".join([await run_sync(repair.carry_out) for repair in in_git])

        names = listed([name for repair in in_git for name in repair.names()], MAX_NAMED)
        writes = tuple(repair.git_dir / "refs" for repair in in_git)
        detail = f"Bring back {names}."
        intent = Intent("Recover history", run, writes=writes, detail=detail, restores="recover")
        call = Call(new_call_id(), "/recover", {}, by_user=True)
        result = await ctx[Tools].perform(call, "edit", intent)
    if result.failed:
        raise Failure("Nothing was recovered.")
    return result.text


@asynccontextmanager
async def _repairs(ctx: Context) -> AsyncIterator[list[Repair]]:
    session = ctx[Session]
    with closing(SnapshotStore.of(ctx[Home].data, session.header.cwd)) as store:
        events = as_moved(session.all(GitChanged), session.all(WorkspaceMoved))
        yield await run_sync(partial(repairs, store, events, of_new=True))


def _copies(records: Sequence[Record], recorded: Changes) -> tuple[Copies, set[str]]:
    """What a rewind or a command took away, and the user's versions that an edit did.

    The paths of which such a version has no copy come second.
    """
    unkept: set[str] = set()
    unforeseen: set[str] = set()
    made: set[tuple[str, str]] = set()
    found: defaultdict[str, dict[str, State]] = defaultdict(dict)
    for event in (record.event for record in records):
        if isinstance(event, ToolCalled) and (event.restores == "rewind" or event.command):
            unforeseen.add(event.id)
        elif isinstance(event, FilesChanged):
            for change in recorded.load(event.changes):
                path, old = change.path, change.before
                counts = event.call in unforeseen or (path, old.content) not in made
                if counts and recorded.has_content(old):
                    found[path].pop(old.content, None)
                    found[path][old.content] = old
                elif counts and (old == UNKNOWN or old.kind == "file"):
                    unkept.add(path)
                if not (change.uncertain or change.contested):
                    made.add((path, change.after.content))
    return {path: list(reversed(states.values())) for path, states in found.items()}, unkept


def _meant(text: str, session: Session, root: Path) -> Path:
    path = Path(os.path.normpath(session.path(text.strip("`'\""))))
    return root / path.relative_to(session.cwd) if path.is_relative_to(session.cwd) else path


def _within(copies: Copies, root: Path, place: Path) -> Copies:
    return {path: states for path, states in copies.items() if (root / path).is_relative_to(place)}


async def _places(ctx: Context, gone: Copies) -> tuple[list[Change], set[str]]:
    """A free name for each copy that has not been recovered already, and the folders to hide.

    Git might not ignore another name of a file that it ignores, such as `.env`. So that file keeps
    its name, in a folder that ignores itself.
    """
    changes, ignored = [], await _ignored(ctx, gone)
    for path, states in gone.items():
        waiting, free = {state.content: state for state in states}, list[str]()
        home = await _with_room(ctx, PurePath(path))
        for number in count():
            stem = os.fsencode(home.stem)[:MAX_STEM_BYTES].decode(errors="ignore")
            name = str(home.with_stem(f"{stem}.recovered-{number}") if number else home)
            if path in ignored and name != path:
                name = f"{HIDDEN}{number or 1}/{path}"
            now = (await ctx[Changes].capture([name]))[name]
            if number > MAX_TAKEN_NAMES + len(states):
                raise Failure(f"There is no free name for a copy of {code(path)}.")
            waiting.pop(now.content, None)
            if now == ABSENT and (name == path or name not in gone) and name not in free:
                free.append(name)
            if now == ABSENT and len(free) >= len(waiting):
                break
        pairs = zip(free, waiting.values(), strict=False)
        changes += [Change(name, ABSENT, state) for name, state in pairs]
    # A path that was a file at one time and a folder at another cannot be both.
    folders = {str(folder) for change in changes for folder in PurePath(change.path).parents}
    changes = [
        Change(f"{c.path}.recovered", ABSENT, c.after) if c.path in folders else c for c in changes
    ]
    moved = (change.path for change in changes if change.path not in gone)
    return changes, {path.partition("/")[0] for path in moved if path.startswith(HIDDEN)}


async def _ignored(ctx: Context, paths: Collection[str]) -> set[str]:
    cwd = ctx[Session].cwd
    if not await git.checkout_among(ctx[Files], cwd):
        return set()
    inside = {path for path in paths if not os.path.isabs(path)}
    direct = await not_behind_links(ctx[Files], cwd, inside)  # git says nothing about the others
    try:
        return inside.difference(direct) | await git.ignored_among(ctx[Processes], cwd, direct)
    except (Failure, OSError):
        return inside


async def _with_room(ctx: Context, path: PurePath) -> PurePath:
    """The path, unless one of its folders cannot be entered, or is now a file or a link."""
    await checkpoint()
    place = PurePath()
    for part in path.parent.parts:
        entry = await ctx[Files].stat(ctx[Session].cwd / place / part)
        is_shut = entry and (entry.kind != "folder" or not entry.mode & stat.S_IXUSR)
        place /= f"{part}.recovered-folder" if is_shut else part
    return place / path.name
