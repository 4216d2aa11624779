"""Makes, enters and removes the copies of one workspace.

The copies are beside the agent's data folder, which commands cannot read. The record of each is
inside that folder, so that no command can change what counts as unmerged work.
"""

import fcntl
import os
import re
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
from anyio import from_thread
from anyio.to_thread import run_sync
from msgspec.structs import replace

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib import git
from dsh_acp.lib.programs import note_writable
from dsh_acp.lib.snapshot_store import is_locked, short_hash
from dsh_acp.seams.boundary import Boundary, Unreadable
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.config import Home
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import FindVariables, Processes
from dsh_acp.seams.sandbox import Confine, Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Execute, Result
from dsh_acp.seams.worktrees import Contents, Start, Version, Worktree, Worktrees
from dsh_plugins.changes.worktrees import checkout, repointing
from dsh_plugins.changes.worktrees.copying import Copier
from dsh_plugins.changes.worktrees.earlier import take_back
from dsh_plugins.changes.worktrees.record import Note, Record
from dsh_plugins.changes.worktrees.restarting import go_back
from dsh_plugins.changes.worktrees.uncommitted import uncommitted

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}"


class LocalWorktrees(Worktrees):
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        data, workspace = ctx[Home].data.resolve(), Path(self._session.header.cwd)
        self._records = data / "worktrees" / short_hash(workspace)
        project = f"{workspace.name}-{short_hash(workspace)[:6]}"
        self._copies = data.with_name(f"{data.name}-worktrees") / project

    async def make(
        self,
        name: str = "",
        *,
        since: int | None = None,
        keep: Collection[str] = (),
        on_branch: bool = False,
        start: Start | None = None,
    ) -> Worktree:
        scope, workspace = self._ctx.scope, self._session.cwd.resolve()
        name = name or f"copy-{os.urandom(4).hex()}"
        if not re.fullmatch(NAME, name):
            raise Failure("A worktree's name is up to 50 letters, digits, `-` and `_`.")
        if scope.get(Target):
            raise Failure("Worktrees are made on this machine, and the workspace is on a target.")
        if (original := git.checkout_of(workspace)) is None:
            raise Failure("A worktree needs a git repository. Run `git init` first.")
        is_denied, secret = await self._ctx.collect(Unreadable()), set(scope[Boundary].secret)
        prefix = str(workspace.relative_to(original))
        branch = f"dsh/{name}" if on_branch and not start else ""
        worktree = Worktree(name, str(self._copies / name), str(original), prefix, branch)
        work, content = [], None
        if since is not None:
            work = [each for each in await scope[Changes].work(since) if each.path not in keep]
            content = scope[Changes].content

        def is_withheld(path: Path) -> bool:
            return path in secret or path == self._copies.parent or is_denied(path)

        def earlier(listed: list[str]) -> list[str]:
            if start:
                # Only now, since the user may have saved while the copy was made.
                newer = partial(from_thread.run, uncommitted, scope[Processes], original, original)
                return go_back(worktree, start, listed, newer, is_withheld)
            return take_back(worktree, work, content) if content else []

        made = await run_sync(self._make, worktree, is_withheld, earlier)
        try:
            await anyio.lowlevel.checkpoint_if_cancelled()
        except BaseException:  # nobody has heard of it
            with anyio.CancelScope(shield=True):
                await self.remove(made)
            raise
        return made

    def _make(
        self,
        worktree: Worktree,
        is_withheld: Callable[[Path], bool],
        earlier: Callable[[list[str]], list[str]],
    ) -> Worktree:
        top, original, record = Path(worktree.top), Path(worktree.original), self._record(worktree)
        try:
            self._copies.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            top.mkdir(parents=True)
        except FileExistsError:
            raise Failure(f"{code(str(top))} exists already. Choose another name.") from None
        except OSError as error:
            raise Failure(f"Cannot make {code(str(top))}: {error.strerror}.") from None
        commits: tuple[str, ...] | None = None
        try:
            commits = checkout.create(worktree)
            copier = Copier(original, top, is_withheld)
            copier.copy_all()
            doubts = earlier(copier.listed)
            copier.mark_left_out()
            worktree.workspace.mkdir(parents=True, exist_ok=True)
            doubts += [*copier.doubts(), *repointing.repoint(original, top, copier)]
            record.begin(worktree, copier.listed)
            worktree, withheld = replace(worktree, doubts=tuple(doubts)), tuple(copier.withheld)
            if source := self._ctx.scope.get(Worktree):  # a copy of a copy, which may outlast it
                doubts = list(dict.fromkeys([*source.doubts, *doubts]))
                worktree = replace(worktree, original=source.original, doubts=tuple(doubts))
                withheld += self._note(source).withheld
            record.save(Note(worktree, commits, withheld, time.time_ns()))
        except (Failure, OSError) as error:
            with suppress(Failure, OSError):
                self._delete(worktree, commits or ())
            raise Failure(f"No worktree could be made. {error}") from None
        return worktree

    def all(self) -> list[Worktree]:
        notes = (Record(folder).note() for folder in sorted(self._records.glob("*")))
        return [note.worktree for note in notes if note and os.path.isdir(note.worktree.top)]

    def enter(self, ctx: Context, worktree: Worktree) -> None:
        session, record = ctx.scope[Session], self._record(worktree)
        withheld = tuple(map(Path, self._note(worktree).withheld))
        in_use = record.lock.open("a")
        ctx.effect(in_use.close)
        fcntl.flock(in_use, fcntl.LOCK_SH)
        ctx.effect(partial(setattr, session, "cwd", session.cwd))
        ctx.effect(partial(setattr, session, "is_in_worktree", session.is_in_worktree))
        session.cwd, session.is_in_worktree = worktree.workspace, True
        note_writable(Path(worktree.top))
        ctx.provide(Worktree, worktree)

        @ctx.on(FindVariables)
        def lead_to_the_copy(wanted: FindVariables) -> list[tuple[str, str]]:
            # Hooks and servers run outside the sandbox, and keep their trusted PATH.
            return [] if wanted.with_secrets else list(self.variables(worktree).items())

        @ctx.wrap(Execute)
        async def note_edits(point: Execute, next: Next[Result]) -> Result:
            if point.intent.writes and not point.intent.restores:
                await run_sync(record.edited.note, Path(worktree.top), point.intent.writes)
            return await next()

        @ctx.wrap(Confine)
        async def hide_what_was_withheld(_: Confine, next: Next[Terms]) -> Terms:
            terms = await next()  # a relative rule now names the copy's file
            return replace(terms, hidden=(*terms.hidden, *withheld))

    def variables(self, worktree: Worktree) -> dict[str, str]:
        return repointing.variables(Path(worktree.original), Path(worktree.top))

    async def contents(self, worktree: Worktree) -> Contents:
        return await run_sync(self._record(worktree).contents, self._note(worktree))

    async def mark_merged(self, worktree: Worktree, files: Mapping[str, Version | None]) -> None:
        await run_sync(self._record(worktree).move_base, files)

    async def remove(self, worktree: Worktree) -> None:
        if is_locked(self._record(worktree).lock):
            raise Failure(f"Another thread still works in {code(worktree.top)}.")
        await run_sync(self._delete, worktree, self._note(worktree).commits)

    def _delete(self, worktree: Worktree, commits: Collection[str]) -> None:
        if Path(worktree.top).parent != self._copies or not re.fullmatch(NAME, worktree.name):
            raise Failure(f"{code(worktree.top)} is not one of this workspace's worktrees.")
        checkout.remove(worktree, commits)
        checkout.delete_folder(self._record(worktree).folder)

    def _record(self, worktree: Worktree) -> Record:
        return Record(self._records / worktree.name)

    def _note(self, worktree: Worktree) -> Note:
        if (note := self._record(worktree).note()) is None:
            raise Failure(f"The record of {code(worktree.top)} is lost, so it is left as it is.")
        return note
