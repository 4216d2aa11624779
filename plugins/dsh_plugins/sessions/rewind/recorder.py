"""Logs what each call does to files.

An edit names its paths, so they are read before and after it. A command could touch anything, so
the workspace is compared before and after. What differs beforehand is the user's work.
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from msgspec import structs

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import ABSENT, Change, State, log_changes
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Notice, TurnStarted
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.store import StoreError
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Result
from dsh_plugins.sessions.rewind.pruning import snapshots_of
from dsh_plugins.sessions.rewind.states import Read, state_of

if TYPE_CHECKING:
    from dsh_plugins.sessions.rewind.snapshots import Snapshots

PATIENCE_SECONDS = 3
MAX_TOUCHED_UP = 500

T = TypeVar("T")


class Recorder:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session, self._files = ctx, ctx[Session], ctx[Files]
        self._snapshots: dict[Path, Snapshots] = {}
        self._one_at_a_time = anyio.Lock()
        self._running: list[str] = []  # several, when subagents work side by side
        self._told: set[str] = set()
        self._given_up = False
        self._written: dict[str, str] = {}  # this turn's files, each with its last call
        ctx.on(TurnStarted)(lambda _: self._written.clear())
        ctx.effect(self._forget)

    async def around_edit(self, call: str, paths: Sequence[Path], run: Next[Result]) -> Result:
        if self._running:
            await self._snapshot()  # what those commands have done comes first in the log
        root, *real = await self._files.resolve_all([self._session.cwd, *paths])
        before: dict[str, State] = {}
        for path in real:
            # Writing a file also makes the folders that it lacks.
            for name in (_name(place, root) for place in (path, *path.parents)):
                before |= await self._states([name], self._files.read)
                if before[name] != ABSENT:
                    break
        return await self._compare_after(call, before, self._files.read, run)

    async def around_touch_up(self, call: str, run: Next[None]) -> None:
        """Only the agent's own files are watched, since hooks are many and snapshots are dear."""
        names = [name for name, writer in self._written.items() if call in ("", writer)]
        before = await self._states(names[-MAX_TOUCHED_UP:], self._files.read_saved)
        await self._compare_after(call, before, self._files.read_saved, run)

    async def around_command(self, call: str, run: Next[Result]) -> Result:
        if target := self._ctx.get(Target):
            self._tell(f"they run on `{target.name}`, and snapshots are taken on this machine")
            return await run()
        taken = anyio.Event()
        if not self._snapshots:
            self._ctx.spawn(self._explain_a_wait, taken)
        try:
            await self._snapshot()
        finally:
            taken.set()
        self._running.append(call)
        try:
            return await run()
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    if self._snapshots:
                        await self._snapshot()
                finally:
                    self._running.remove(call)

    async def _states(self, names: Iterable[str], read: Read) -> dict[str, State]:
        cwd, save = self._session.cwd, self._session.save_blob
        return {name: await state_of(self._files, cwd / name, read, save) for name in names}

    async def _compare_after(
        self, call: str, before: dict[str, State], read: Read, run: Next[T]
    ) -> T:
        try:
            return await run()
        finally:
            with anyio.CancelScope(shield=True):
                after = await self._states(before, read)
                changes = (Change(name, old, after[name]) for name, old in before.items())
                self._log(call, [change for change in changes if change.before != change.after])

    def _log(self, call: str, changes: Sequence[Change]) -> None:
        log_changes(self._session, call, changes)
        self._written |= {change.path: call for change in changes if change.after.kind == "file"}

    async def _explain_a_wait(self, taken: anyio.Event) -> None:
        with anyio.move_on_after(PATIENCE_SECONDS):
            await taken.wait()
        if not taken.is_set():
            self._session.append(Notice("Taking a first snapshot of the workspace, for `/rewind`."))

    async def _snapshot(self) -> None:
        async with self._one_at_a_time:
            if self._given_up:
                return
            module = import_module(".snapshots", __package__)
            call = self._running[-1] if self._running else ""
            try:
                changes = await self._changes(module.Snapshots, wanted=bool(call))
            except BaseException as error:
                self._forget()  # half a snapshot is no base for the next
                if isinstance(error, StoreError) or not isinstance(error, Failure | OSError):
                    raise
                self._given_up = isinstance(error, module.TooLarge)
                self._tell(str(error))
            else:
                self._log(call, changes)

    async def _changes(self, make: "type[Snapshots]", *, wanted: bool) -> list[Change]:
        ctx, changes = self._ctx, []
        roots = await self._files.resolve_all(ctx[Boundary].workspace)
        for root in filter(Path.is_dir, dict.fromkeys(roots)):
            if root not in self._snapshots:
                folder = snapshots_of(ctx[Home], self._session.header)
                secret = await self._files.resolve_all(ctx[Boundary].secret)
                self._snapshots[root] = make(ctx[Processes], folder, root, secret)
            for change in await self._snapshots[root].take(
                self._session.save_blob if wanted else None
            ):
                changes.append(structs.replace(change, path=_name(root / change.path, roots[0])))
        return changes

    def _forget(self) -> None:
        while self._snapshots:
            self._snapshots.popitem()[1].close()

    def _tell(self, reason: str) -> None:
        if reason not in self._told:
            self._told.add(reason)
            text = f"`/rewind` and `/diff` cover edits, but not what commands change: {reason}."
            self._session.append(Notice(text, "warning"))


def _name(path: Path, root: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
