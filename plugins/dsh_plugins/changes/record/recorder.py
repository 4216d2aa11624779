"""Logs what each call does to files.

An edit names its paths, so they are read before and after it. A command could touch anything, so
the workspace is compared before and after. What differs beforehand is the user's work.
"""

import os
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.file_states import state_of
from dsh_acp.lib.naming import named
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, State
from dsh_acp.seams.events import Notice, ToolCalled, TurnStarted
from dsh_acp.seams.files import Files
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Approve, Call, Command, Intent, MayWrite, Result, Verdict
from dsh_plugins.changes.record.authors import only_checks
from dsh_plugins.changes.record.commands import CommandWatch, Running
from dsh_plugins.changes.record.journal import signatures
from dsh_plugins.changes.record.scanner.messages import place_of
from dsh_plugins.changes.record.snapshots import Snapshots

if TYPE_CHECKING:
    from dsh_plugins.changes.record.service import SessionChanges

MAX_TOUCHED_UP = 500

T = TypeVar("T")


class Recorder:
    def __init__(self, ctx: Context, changes: "SessionChanges") -> None:
        self._ctx, self._session, self._files = ctx, ctx[Session], ctx[Files]
        self._changes = changes
        is_elsewhere = ctx.get(Target) or self._session.is_subagent
        snapshots = None if is_elsewhere else ctx.get(Snapshots)
        self._watch = CommandWatch(ctx, changes, snapshots, self._log) if snapshots else None
        self._told: set[str] = set()
        self._accepts_no_snapshot = False
        self._written: dict[str, str] = {}  # this turn's files, each with its last call
        ctx.on(TurnStarted)(lambda _: self._written.clear())

    async def prepare(self) -> None:
        if self._watch:
            await self._watch.prepare()

    async def catch_up(self) -> None:
        if self._watch:
            await self._watch.catch_up()

    async def finish_after_a_kill(self) -> None:
        if self._watch:
            await self._watch.finish_after_a_kill()

    @asynccontextmanager
    async def editing(self, paths: Collection[str]) -> AsyncIterator[None]:
        root, journal = await self._files.resolve(self._session.cwd), self._changes.journal
        absolute = [] if self._ctx.get(Target) else [os.path.join(root, path) for path in paths]
        async with self._watch.editing(absolute) if self._watch else nullcontext():
            before = signatures(absolute)
            row = journal.begin("edit", root, {path: (old, old) for path, old in before.items()})
            try:
                yield
            finally:
                after = signatures(absolute)
                journal.end(row, {path: (before[path], new) for path, new in after.items()})

    @asynccontextmanager
    async def during_job(self, call: str, command: Command) -> AsyncIterator[None]:
        if self._watch is None or not await self._ctx.collect(MayWrite(command)):
            yield
            return
        running = Running(call, "job")
        async with self._watch.watching(running):
            running.has_started = True
            yield

    async def around_edit(self, call: str, paths: Sequence[Path], run: Next[Result]) -> Result:
        root, *real = await self._files.resolve_all([self._session.cwd, *paths])
        places = []
        for path in real:
            places.append(path)
            for folder in path.parents:  # writing a file also makes the folders that it lacks
                if await state_of(self._files, folder, None, unsaved=False) != ABSENT:
                    break
                places.append(folder)
        names = [_name(place, root) for place in places]
        async with self.editing(names):
            before = await self._states(names, unsaved=True)
            result = await self._compare_after(call, before, run, unsaved=True)
        if not result.failed:
            unknown = [name for name, state in before.items() if state == UNKNOWN]
            self._log(call, [Change(name, UNKNOWN, UNKNOWN) for name in unknown])
        return result

    async def around_touch_up(self, call: str, run: Next[None]) -> None:
        """Record what a formatter does to the agent's files. The user may be editing the others."""
        names = [name for name, writer in self._written.items() if call in ("", writer)]
        before = await self._states(names[-MAX_TOUCHED_UP:], unsaved=False)
        await self._compare_after(call, before, run, unsaved=False)

    async def around_command(self, call: Call, intent: Intent, run: Next[Result]) -> Result:
        assert intent.command
        if target := self._ctx.get(Target):
            self._not_covered(f"they run on `{target.name}`, and snapshots are local")
            return await run()
        if self._watch is None:
            self._not_covered("the row `snapshots` is not running")
            return await run()
        running = Running(call.id, "check" if only_checks(intent.command.line) else "command")
        async with self._watch.watching(running):
            if refusal := await self._ask_about_gaps(self._watch, call, intent):
                return refusal
            running.has_started = True
            return await run()

    async def _ask_about_gaps(
        self, watch: CommandWatch, call: Call, intent: Intent
    ) -> Result | None:
        gaps = watch.gaps
        if gaps.problem and not self._accepts_no_snapshot:
            loss = f"No snapshot could be taken, so commands cannot be undone: {gaps.problem}."
        elif gaps.unkept:
            paths = (root / path for root, paths in gaps.unkept.items() for path in paths)
            loss = (
                f"There is no copy of {named(map(watch.name, paths))}, so what commands do to "
                "them cannot be undone. To keep more, raise `max_mb` under `[plugins.snapshots]`."
            )
        else:
            return None

        async def nobody_to_ask() -> Verdict:
            return Verdict("deny", "No plugin is there to ask the user.")

        cards = (card for card in reversed(self._session.all(ToolCalled)) if card.id == call.id)
        card = next(cards, ToolCalled(call.id, call.name, intent.title, "execute"))
        question = Verdict(
            "ask", f"{loss} If you allow this, you are not asked again.", needs_user=True
        )
        verdict = await self._ctx.run(Approve(card, question, call, intent), nobody_to_ask)
        if verdict.decision != "allow":
            return Result((Text(f"{loss} {verdict.reason}"),), failed=True, refused=True)
        self._accepts_no_snapshot |= bool(gaps.problem)
        for root, unkept in gaps.unkept.items():
            self._changes.store.agree({f"{root}/{place_of(path)}" for path in unkept})
        await watch.scan_until_stopped()  # the question took time
        return None

    async def _states(self, names: Sequence[str], unsaved: bool) -> dict[str, State]:
        files, cwd, keep = self._files, self._session.cwd, self._changes.keep
        return {name: await state_of(files, cwd / name, keep, unsaved) for name in names}

    async def _compare_after(
        self, call: str, before: dict[str, State], run: Next[T], unsaved: bool
    ) -> T:
        after: dict[str, State] = {}
        try:
            outcome = await run()
            after = await self._states(list(before), unsaved)
            return outcome
        finally:
            if not after:
                # The editor is not asked, since its silence may be why the call was stopped.
                with anyio.CancelScope(shield=True):
                    after = await self._states(list(before), unsaved=False)
            changes = [Change(name, before[name], new) for name, new in after.items()]
            self._log(call, [change for change in changes if change.before != change.after])

    def _log(self, call: str, changes: Sequence[Change]) -> None:
        self._changes.log(call, changes)
        ours = (change for change in changes if change.is_work and not change.ignored)
        self._written |= {change.path: call for change in ours if change.after.kind == "file"}

    def _not_covered(self, reason: str) -> None:
        self._tell(f"`/rewind` and `/diff` cover edits, but not what commands change: {reason}.")

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._session.append(Notice(text, "warning"))


def _name(path: Path, root: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
