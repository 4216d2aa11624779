"""Provides `Changes` to a session, and has each of its calls recorded."""

import hashlib
import json
import os
import stat
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Next
from dsh_acp.lib import git
from dsh_acp.lib.change_log import changed_in, changes_in, content_of
from dsh_acp.lib.file_states import for_each, not_behind_links, state_of
from dsh_acp.lib.mode import is_read_only
from dsh_acp.lib.snapshot_store import SnapshotStore, size_of
from dsh_acp.lib.wording import in_bytes
from dsh_acp.seams.agent import Submit, TurnStopping
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import (
    ABSENT,
    DEFAULT_BUDGET_MB,
    UNKNOWN,
    Change,
    Changes,
    ChildExecute,
    FilesChanged,
    State,
    TouchUp,
    Work,
)
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import PromptAccepted, ToolStarted
from dsh_acp.seams.files import MAX_FILE_BYTES, Files
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.store import StoreError
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Command, Execute, MayWrite, Result
from dsh_plugins.changes.record.snapshots import Snapshots

if TYPE_CHECKING:
    from dsh_plugins.changes.record.journal import Journal
    from dsh_plugins.changes.record.recorder import Recorder

needs = (Boundary, Files, Home, Options, Session)
wants = (Changes, Snapshots, Target)
provides = (Changes,)

CLOCK_SLACK_SECONDS = 2
"""Some file systems keep times no finer than this."""


class SessionChanges(Changes):
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session, self._files = ctx, ctx[Session], ctx[Files]
        self.store = SnapshotStore.of(ctx[Home].data, self._session.header.cwd)
        self.output_bytes = DEFAULT_BUDGET_MB * 2**20
        self._journal_file = ctx[Home].data / "index" / "journal.db"
        ctx.effect(self._close)

    def _close(self) -> None:
        self.store.close()
        if "journal" in vars(self):
            self.journal.close()

    @cached_property
    def journal(self) -> "Journal":
        from dsh_plugins.changes.record.journal import Journal

        journal = Journal(self._ctx[Home].data, self._session.id)
        journal.forget_the_past()
        return journal

    @cached_property
    def recorder(self) -> "Recorder":
        from dsh_plugins.changes.record.recorder import Recorder

        return Recorder(self._ctx, self)

    def since(self, seq: int, *, claim_all: bool = False) -> dict[str, Change]:
        records = [record for record in self._session.records if record.seq >= seq]
        return changed_in(records, self._session.folder, claim_all=claim_all)

    async def work(
        self,
        seq: int = 0,
        paths: Collection[str] | None = None,
        *,
        claim_all: bool = False,
        committed: Mapping[str, bytes] | None = None,
        committed_then: Mapping[str, Mapping[int, bytes]] | None = None,
    ) -> list[Work]:
        from dsh_acp.lib.merging import MAX_BYTES
        from dsh_plugins.changes.record import hunks

        records = list(self._session.records)
        chains = await run_sync(hunks.steps_in, records, seq, self.load, claim_all)
        names = sorted(chains if paths is None else chains.keys() & set(paths))
        now = await self.capture(names, unsaved=True)
        changed_since = [name for name in names if now[name] != chains[name][-1].change.after]
        now |= await self.capture(changed_since, keep=True, unsaved=True)
        content = partial(self.content, limit=MAX_BYTES)
        in_commit = {} if committed is None else {name: committed.get(name, b"") for name in names}
        then = committed_then or {}
        found = (
            hunks.work_in(chains[n], now[n], content, in_commit.get(n), then.get(n, {}))
            for n in names
        )
        return await run_sync(list, filter(None, found))

    def by_others(self, since: int) -> list[str]:
        # This is asked at each step, so the journal is opened only if it has been written since.
        journal = str(self._journal_file), f"{self._journal_file}-wal"
        files = (name for name in journal if os.path.exists(name))
        with suppress(FileNotFoundError):
            if max(map(os.path.getmtime, files), default=0) < since / 1000 - CLOCK_SLACK_SECONDS:
                return []
        if self._ctx.get(Target):
            return []
        root = self._session.cwd.resolve()
        activities = self.journal.of_others(root, since * 1_000_000)
        signed = (item for activity in activities for item in activity.paths.items())
        paths = {Path(path) for path, (before, after) in signed if before != after}
        inside = (path for path in paths if path.is_relative_to(root) and not os.path.isdir(path))
        names = (str(path.relative_to(root)) for path in inside)
        return sorted(name for name in names if Change(name, ABSENT, UNKNOWN).is_to_a_file)

    def of_call(self, call: str) -> list[Change]:
        logged = []
        for record in reversed(self._session.records):
            if isinstance(record.event, FilesChanged) and record.event.call == call:
                logged.append(record)
            elif record.event == ToolStarted(call):
                break
        nets = changed_in(reversed(logged), self._session.folder)
        return [change for change in nets.values() if change.is_to_a_file and not change.contested]

    def content(self, state: State, limit: int | None = None) -> bytes | None:
        return content_of(self.store, self._session.folder, state, limit)

    def has_content(self, state: State) -> bool:
        if state.kind != "file":
            return False
        is_stored = self.store.size(state.content) is not None
        return is_stored or os.path.exists(f"{self._session.folder}/{state.content}")

    def keep(self, data: bytes) -> str:
        try:
            return self.store.add(data)
        except OSError as error:
            raise StoreError(f"Cannot write in {self.store.folder}: {error.strerror}.") from error

    async def capture(
        self, paths: Collection[str], *, keep: bool = False, unsaved: bool = False
    ) -> dict[str, State]:
        files, cwd = self._files, self._session.cwd
        states = dict.fromkeys(paths, ABSENT)

        async def read(path: str) -> None:
            states[path] = await state_of(files, cwd / path, self.keep if keep else None, unsaved)
            if states[path] == UNKNOWN and not self._ctx.get(Target):
                states[path] = await run_sync(self._state_of_a_large_file, cwd / path, keep)

        await for_each(await not_behind_links(files, cwd, paths), read)
        return states

    def _state_of_a_large_file(self, path: Path, keep: bool) -> State:
        """`Files` reads only what fits in memory with ease."""
        try:
            info = path.lstat()
            if not stat.S_ISREG(info.st_mode) or info.st_size <= MAX_FILE_BYTES:
                return UNKNOWN
            with path.open("rb") as file:
                if keep:
                    name = self.store.add_stream(file, info.st_size)
                else:
                    name = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return UNKNOWN
        return State("file", stat.S_IMODE(info.st_mode), name)

    def editing(self, paths: Collection[str]) -> AbstractAsyncContextManager[None]:
        return self.recorder.editing(paths)

    def during_job(self, call: str, command: Command) -> AbstractAsyncContextManager[None]:
        return self.recorder.during_job(call, command)

    def log(self, call: str, changes: Sequence[Change]) -> None:
        if changes:
            self._session.append(FilesChanged(call, self.save(changes)))

    def save(self, changes: Sequence[Change]) -> str:
        # In a blob, since a command may change thousands, and a name need not be valid Unicode.
        return self._session.save_blob(json.dumps(msgspec.to_builtins(changes)).encode())

    def load(self, name: str) -> list[Change]:
        return changes_in(self._session.folder, name)

    def limit_copies(self, ctx: Context, megabytes: int) -> None:
        ctx.effect(partial(setattr, self, "output_bytes", self.output_bytes))
        self.output_bytes = megabytes * 2**20


def apply(ctx: Context) -> None:
    changes = SessionChanges(ctx)
    if ctx[Session].is_subagent:
        # Its parent records its calls. One that works in a copy has a record that stays empty.
        ctx.provide(Changes, ctx.get(Changes) or changes)
        return
    ctx.provide(Changes, changes)

    @ctx.on(PromptAccepted)
    def scan_while_the_model_thinks(_: PromptAccepted) -> None:
        # Any other folder could be huge, and is not copied on the chance of a command.
        is_project = git.checkout_of(ctx[Session].cwd) is not None
        if is_project and not ctx.get(Target) and not is_read_only(ctx):
            ctx.spawn(changes.recorder.prepare)

    @ctx.wrap(Opened)
    async def finish_what_a_kill_cut_short(opened: Opened, next: Next[None]) -> None:
        await next()
        if not opened.new and any(changes.store.folder.glob(f"pending/{ctx[Session].id}.*")):
            await changes.recorder.finish_after_a_kill()

    async def log_what_jobs_did(_: Submit | TurnStopping, next: Next[None]) -> None:
        if "recorder" in vars(changes):  # loading it is left to the first call that needs it
            await changes.recorder.catch_up()
        await next()

    ctx.wrap(Submit, at="outer")(log_what_jobs_did)
    ctx.wrap(TurnStopping)(log_what_jobs_did)

    @ctx.on(Checkup)
    async def tell_the_sizes(_: Checkup) -> list[Finding]:
        folder = changes.store.folder
        by_store = {each: await run_sync(size_of, each) for each in folder.parent.glob("*/")}
        here, everywhere = by_store.get(folder, 0), sum(by_store.values())
        sizes = f"{in_bytes(here)} for this folder, and {in_bytes(everywhere)} in all"
        return [Finding("Snapshots", f"{sizes}, in {folder.parent}")]

    async def record(point: Execute | ChildExecute, next: Next[Result]) -> Result:
        call, intent = point.call, point.intent
        if intent.command is not None and await ctx.collect(MayWrite(intent.command)):
            return await changes.recorder.around_command(call, intent, next)
        if intent.writes and not intent.restores:
            return await changes.recorder.around_edit(call.id, intent.writes, next)
        return await next()

    ctx.wrap(Execute, at="recording")(record)
    ctx.wrap(ChildExecute, at="recording")(record)

    @ctx.wrap(TouchUp)
    async def record_formatting(point: TouchUp, next: Next[None]) -> None:
        await changes.recorder.around_touch_up(point.call, next)
