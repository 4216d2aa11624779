"""Putting files back, after showing which. What somebody else has changed is left alone.

Nothing is removed or overwritten before its content is in the workspace's store, and the log says
what is about to happen. So `/redo` and `/recover` work wherever a rewind is stopped or killed.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.change_log import as_moved
from dsh_acp.lib.naming import named
from dsh_acp.lib.own_work import places
from dsh_acp.lib.patches import MAX_FILE_BYTES, diff_of_change
from dsh_acp.lib.restorer import Restorer
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, Changes, FilesChanged, State, Work
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Diff
from dsh_acp.seams.files import Files
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.store import WorkspaceMoved
from dsh_acp.seams.tools import Call, Intent, PreExecute, Tools, Verdict
from dsh_plugins.changes.rewind.events import Restoring
from dsh_plugins.changes.rewind.history import History
from dsh_plugins.changes.rewind.repositories import MAX_NAMED, Repair, repairs
from dsh_plugins.changes.rewind.separating import change_by, separate

MAX_DIFFS = 10
NOT_COVERED = "Not covered: caches, and what commands did outside the workspace."
CHANGED = "Left alone, because you or another program changed them"
CONTESTED = "Left alone, because another session changed them at the same time"
UNCERTAIN = "Left alone, because you or another program may have changed them while a command ran"
THE_REST = "`/undo rest` takes those back too."
NO_COPY = "Not undone, because there is no copy of very large, unreadable or special files"
EXPIRED = "Not undone, because the copies of their earlier versions have expired"
MERGED = "What others changed in these stays"
CONFLICTS = "These lines are left alone, because you or another program changed them too"
IN_THE_WAY = "Not undone, because something else is in the way"


async def always_ask(point: PreExecute, next: Next[Verdict]) -> Verdict:
    verdict = await next()
    if point.intent.restores == "rewind" and verdict.decision != "deny":
        return Verdict("ask", "`/redo` can take this back.")
    return verdict


class Restoration:
    def __init__(self, ctx: Context, since: int) -> None:
        self._ctx, self._session, self._files = ctx, ctx[Session], ctx[Files]
        self._changes = ctx[Changes]
        self._call = Call(new_call_id(), "/rewind", {}, by_user=True)
        self.since = since
        self.is_half_done = False
        self.restored: dict[str, Change] = {}
        self.repaired: list[str] = []
        """What was done in each repository."""
        self.left: dict[str, str] = {}
        """Why each path was left alone."""
        self.merged: dict[str, list[int]] = {}
        """The files that keep others' changes, each with the lines of its conflicts."""
        self._has_a_rest = False

    @property
    def has_replaced_files(self) -> bool:
        return any(change.before.kind == "file" for change in self.restored.values())

    async def carry_out(self, history: History, title: str, only: Work | None = None) -> None:
        """Put the files back, or just the hunks of `only`.

        Raises `Failure` if that is not allowed.
        """
        if only:
            nets = {only.path: change_by(self._changes, only, only.hunks, only.now.mode)}
        else:
            separated = await separate(self._changes, history)
            nets, self.merged = separated.nets, separated.conflicts
            self._has_a_rest = any(_is_the_rest(history, p, nets[p].after) for p in self.merged)
        plan = await self._possible(history, nets)
        store = SnapshotStore.of(self._ctx[Home].data, self._session.header.cwd)
        with closing(store):
            events = as_moved(history.git, self._session.all(WorkspaceMoved))
            in_git = await run_sync(partial(repairs, store, events, of_new=False))
            if plan or in_git:
                await self._ask_and_restore(history, title, plan, in_git)

    async def _ask_and_restore(
        self, history: History, title: str, plan: Mapping[str, Change], in_git: Sequence[Repair]
    ) -> None:
        async def run() -> str:
            await self._restore(await self._possible(history, plan))  # the question took time
            self.repaired = [await run_sync(repair.carry_out) for repair in in_git]
            return self.summary()

        fates = _by_fate({path: net.before for path, net in plan.items()}, "Delete", "Restore")
        if names := [name for repair in in_git for name in repair.names()]:
            fates.append(f"Bring back {listed(names, MAX_NAMED)}.")
        files = await run_sync(tuple, (self._session.cwd / path for path in plan))
        intent = Intent(
            title,
            run,
            writes=(*files, *(repair.git_dir / "refs" for repair in in_git)),
            diffs=await run_sync(self._diffs, plan),
            detail="\n\n".join([*fates, *self._reasons(), *history.git_notes(), NOT_COVERED]),
            once=True,
            restores="rewind",
        )
        result = await self._ctx[Tools].perform(self._call, "edit", intent)
        if result.failed and not (self.is_half_done or self.restored):
            raise Failure("Nothing was rewound. To leave the files alone, add `conversation`.")

    async def take_stock_after_a_kill(self, restoring: Restoring) -> None:
        planned = self._changes.load(restoring.changes)
        is_logged = any(event.call == restoring.call for event in self._session.all(FilesChanged))
        made = await self._take_stock(planned)
        if not is_logged:
            self._changes.log(restoring.call, made)

    def summary(self) -> str:
        states = {path: change.after for path, change in self.restored.items()}
        done = _by_fate(states, "Deleted", "Put back") or ["No file was put back."]
        return " ".join([*done, *self.repaired, *self._reasons()])

    def _reasons(self) -> list[str]:
        paths = defaultdict(list)
        for path, reason in self.left.items():
            paths[reason].append(path)
        sentences = {reason: f"{reason}: {named(group)}." for reason, group in paths.items()}
        merged = sorted(self.merged.keys() - self.left.keys())
        if merged:
            sentences[MERGED] = f"{MERGED}: {named(merged)}."
        if conflicts := [(path, line) for path in merged for line in self.merged[path]]:
            sentences[CONFLICTS] = f"{CONFLICTS}: {places(conflicts)}."
        if UNCERTAIN in sentences:
            sentences[UNCERTAIN] += f" {THE_REST}"
        elif merged and self._has_a_rest:
            sentences[MERGED] += f" Some of that came while a command ran. {THE_REST}"
        return list(sentences.values())

    def _diffs(self, plan: Mapping[str, Change]) -> tuple[Diff, ...]:
        cwd, content = self._session.cwd, partial(self._changes.content, limit=MAX_FILE_BYTES)
        diffs = (
            diff_of_change(cwd / path, replace(net, before=net.after, after=net.before), content)
            for path, net in plan.items()
            if net.before.kind == net.after.kind == "file"
        )
        return tuple(islice(filter(None, diffs), MAX_DIFFS))

    async def _possible(self, history: History, nets: Mapping[str, Change]) -> dict[str, Change]:
        known = [path for path, net in nets.items() if UNKNOWN not in (net.before, net.after)]
        now = await self._changes.capture(known, unsaved=True)
        return await run_sync(self._choose, history, nets, now)

    def _choose(
        self, history: History, nets: Mapping[str, Change], now: Mapping[str, State]
    ) -> dict[str, Change]:
        plan = {}
        for path, net in nets.items():
            if path not in now:
                self.left[path] = NO_COPY
            elif now[path] == net.before != net.after:
                continue
            elif net.contested:
                self.left[path] = CONTESTED
            elif net.uncertain or now[path] != net.after or net.mixed:
                self.left[path] = UNCERTAIN if _is_the_rest(history, path, now[path]) else CHANGED
            elif net.before.kind == "file" and not self._changes.has_content(net.before):
                self.left[path] = EXPIRED
            else:
                plan[path] = net
        in_conflict = (path for path, lines in self.merged.items() if lines)
        for path, reason in history.last_copies({*self.left, *in_conflict}).items():
            if path in plan and plan[path].after != ABSENT:
                del plan[path]
                self.left[path] = reason
        return plan

    async def _restore(self, plan: Mapping[str, Change]) -> None:
        session = self._session
        restorer = Restorer(self._files, session.cwd, self._changes.content)
        async with self._changes.editing(plan):
            saved = await self._changes.capture(plan, keep=True)
            # A merge may have begun from unsaved text, which only the editor can change.
            files = (
                path for path, net in plan.items() if net.before.kind == net.after.kind == "file"
            )
            unsaved = [path for path in files if saved[path].content != plan[path].after.content]
            saved |= await self._changes.capture(unsaved, keep=True, unsaved=True)
            self.left |= {path: NO_COPY for path, state in saved.items() if state == UNKNOWN}
            planned = [
                Change(path, saved[path], net.before, linked=net.linked, ignored=net.ignored)
                for path, net in plan.items()
                if path not in self.left
            ]
            listed = await run_sync(self._changes.save, planned)
            session.append(Restoring(self._call.id, listed, self.since))
            self.is_half_done = True
            try:
                await session.sync()
                for path in unsaved:
                    if (data := self._changes.content(plan[path].before)) is not None:
                        await self._files.write(session.cwd / path, data)
                await restorer.write(planned)
            finally:
                with anyio.CancelScope(shield=True):
                    await self._log(planned, restorer)
        self.is_half_done = False
        for path in plan.keys() - self.restored.keys():
            error = restorer.errors.get(path)
            self.left.setdefault(path, f"Not undone ({error})" if error else IN_THE_WAY)

    async def _log(self, planned: Sequence[Change], restorer: Restorer) -> None:
        done = [replace(c, linked=False) for c in planned if c.path in restorer.done]
        self.restored = {change.path: change for change in done}
        unfinished = restorer.touched - restorer.done
        partly: list[Change] = []
        with suppress(OSError):  # the link has dropped, and what is done must still be logged
            partly = await self._take_stock([c for c in planned if c.path in unfinished])
        self._changes.log(self._call.id, [*done, *partly])

    async def _take_stock(self, planned: Sequence[Change]) -> list[Change]:
        """The changes that were made, in whole or in part."""
        paths = [change.path for change in planned]
        states = await self._changes.capture(paths)
        made = []
        for change in planned:
            now = states[change.path]
            if now == change.after:
                self.restored[change.path] = change
            if now != change.before and _is_on_the_way(now, (change.before, change.after)):
                made.append(replace(change, after=now, linked=False))
        return made


def _is_the_rest(history: History, path: str, now: State) -> bool:
    """Whether all else that happened to a path happened while one of the session's commands ran."""
    whole = history.with_the_rest.get(path)
    return whole is not None and whole.after == now and not whole.mixed


def _is_on_the_way(now: State, ends: Iterable[State]) -> bool:
    """Whether a rewind could have left it so. After a kill, the user may have been at work."""
    return now == ABSENT or any((now.kind, now.content) == (end.kind, end.content) for end in ends)


def _by_fate(wanted: Mapping[str, State], delete: str, restore: str) -> list[str]:
    """A sentence for the paths that go, and one for those that come back, with these verbs."""
    groups = {
        delete: [path for path, state in wanted.items() if state == ABSENT],
        restore: [path for path, state in wanted.items() if state != ABSENT],
    }
    return [f"{verb} {named(paths)}." for verb, paths in groups.items() if paths]
