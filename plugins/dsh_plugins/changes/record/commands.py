"""Logs what changes while a session's commands and jobs run.

The scanner scans whenever one begins or ends. What it finds belongs to the command that began last,
or else to a check or a job. With none running it is the user's, and only the store learns of it.
"""

import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.lib import git
from dsh_acp.lib.naming import named
from dsh_acp.lib.programs import pinned_path
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Change, GitChanged, State
from dsh_acp.seams.events import Notice
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_plugins.changes.record.authors import author_of
from dsh_plugins.changes.record.client import ScannerClient
from dsh_plugins.changes.record.journal import Paths
from dsh_plugins.changes.record.scanner.messages import Findings, ScanRequest
from dsh_plugins.changes.record.scanner.pending import Pending, pending_in
from dsh_plugins.changes.record.snapshots import Snapshots

if TYPE_CHECKING:
    from dsh_plugins.changes.record.service import SessionChanges

SCAN_TIMEOUT_SECONDS = 3


class Running(Struct, eq=False):
    call: str
    kind: Literal["command", "check", "job"]
    has_started: bool = False


class Window(Struct):
    """The time since the last scan of a folder, if something has run in it."""

    note: Pending
    running: Sequence[Running]
    row: int | None = None
    """Its place in the journal."""


class Gaps(Struct):
    """What a command could destroy for good."""

    unkept: dict[Path, list[str]] = {}
    """The paths without a copy in each folder."""
    problem: str = ""


class CommandWatch:
    def __init__(
        self,
        ctx: Context,
        changes: "SessionChanges",
        snapshots: Snapshots,
        log: Callable[[str, Sequence[Change]], None],
    ) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        self._changes, self._snapshots, self._log = changes, snapshots, log
        self._scanners: dict[Path, ScannerClient] = {}
        self._root = self._session.cwd  # without links, once a scanner is joined
        self._home: Path | None = None
        self._running: list[Running] = []
        self._windows: dict[Path, Window] = {}
        self._edited: list[set[str]] = []
        self._one_at_a_time = anyio.Lock(fast_acquire=True)
        self.gaps = Gaps()
        """As of the last scan."""
        ctx.effect(self._close)

    async def prepare(self) -> None:
        """Check every file, while no command waits for that."""
        for scanner in await self._join():
            request = ScanRequest(
                "", "", git.command(pinned_path()), self._changes.output_bytes, everything=True
            )
            try:
                await run_sync(scanner.scan, request, abandon_on_cancel=True)
            except OSError:
                return  # the next command meets the same trouble, and tells the user

    @asynccontextmanager
    async def watching(self, running: Running) -> AsyncIterator[None]:
        """The block sets `has_started` when the program is about to run."""
        self._running.append(running)
        try:
            await self.scan_until_stopped()
            yield
        finally:
            self._running = [other for other in self._running if other is not running]
            if running.has_started:
                await self._scan_to_the_end()
            else:
                self._ctx.spawn(self._scan)

    @asynccontextmanager
    async def editing(self, paths: Collection[str]) -> AsyncIterator[None]:
        """Leave these absolute paths out of commands' changes, since the block logs them itself."""
        await self.catch_up()
        edited = set(paths)
        self._edited.append(edited)
        try:
            yield
        finally:
            if self._running:
                await self._scan_to_the_end()
            self._edited.remove(edited)

    async def catch_up(self) -> None:
        if self._running:
            await self.scan_until_stopped()

    async def finish_after_a_kill(self) -> None:
        """The user may have been at work since, so these changes count as a job's do."""
        notes = [note for _, note in pending_in(self._changes.store.folder, self._session.id)]
        await self._join([Path(note.root) for note in notes])
        for note in notes:
            self._windows[Path(note.root)] = Window(note, [Running(note.call, "job", True)])
        seq = self._session.records[-1].seq + 1
        await self._scan()
        changed = [path for path, net in self._changes.since(seq).items() if net.is_to_a_file]
        if changed:
            text = (
                f"The agent ended while a command ran. These have changed since: {named(changed)}. "
                "`/recover` has their earlier versions, and `/undo rest` after `/undo` puts them "
                "back."
            )
            self._session.append(Notice(text, "warning"))

    async def scan_until_stopped(self) -> None:
        """Stop ends the wait, and the scan goes on."""
        done = anyio.Event()

        async def scan() -> None:
            try:
                await self._scan()
            finally:
                done.set()

        self._ctx.spawn(scan)
        with anyio.move_on_after(SCAN_TIMEOUT_SECONDS):
            await done.wait()
        if not done.is_set():
            self._session.append(Notice("Taking a snapshot of the workspace, for `/rewind`."))
            await done.wait()

    async def _scan_to_the_end(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._scan()

    async def _scan(self) -> None:
        async with self._one_at_a_time:
            try:
                self.gaps = await self._scan_all()
            except BaseException:
                self.gaps = Gaps(problem="the snapshot failed, and the program's log says why")
                raise

    async def _scan_all(self) -> Gaps:
        if self._running:
            await self._join()
        gaps = Gaps()
        if self._home:
            gaps.problem = f"{self._home} holds your whole home folder, which is not copied"
        for root, scanner in list(self._scanners.items()):
            if not (self._running or root in self._windows):
                continue
            try:
                if unkept := await self._scan_root(root, scanner):
                    gaps.unkept[root] = unkept
            except OSError as error:
                gaps.problem = str(error)
                self._give_up(root, gaps.problem)
        return gaps

    async def _scan_root(self, root: Path, scanner: ScannerClient) -> list[str]:
        store, journal, id = self._changes.store, self._changes.journal, self._session.id
        running, window, now = list(self._running), self._windows.get(root), time.time_ns()
        edited = set[str]().union(*self._edited)
        kinds = {each.kind for each in running}
        request = ScanRequest(
            id,
            "" if not kinds else "job" if kinds == {"job"} else "command",
            git.command(pinned_path()),
            self._changes.output_bytes,
            since=window.note.bookmark if window else None,
        )
        findings = await run_sync(scanner.scan, request)
        self._windows.pop(root, None)
        if running:
            note = Pending(str(root), findings.bookmark, running[-1].call, now)
            row = journal.begin("command", root, {}) if "command" in kinds else None
            self._windows[root] = Window(note, running, row)
        if window:
            paths = self._report(root, window, findings, edited)
            if window.row:
                journal.end(window.row, paths)
        if running:
            note.save(store.folder, id)
        elif window:
            window.note.remove(store.folder, id)
        return findings.unkept

    def _report(self, root: Path, window: Window, findings: Findings, edited: set[str]) -> Paths:
        owner = _owner(window.running, self._running)
        if owner is None or not (findings.changes or findings.git):
            return {}
        others = self._changes.journal.of_others(root, window.note.time)
        by_command, changes, paths = owner.kind == "command", [], {}
        for found in findings.changes:
            path = f"{root}/{found.path}".rstrip("/")
            author = "theirs" if path in edited else author_of(path, found, others, by_command)
            if author == "theirs":
                continue
            paths[path] = found.signatures
            is_inside = root == self._root and found.path
            change = Change(
                found.path if is_inside else self.name(Path(path)),
                State(*found.before),
                State(*found.after),
                linked=found.linked,
                contested=author == "contested",
                uncertain=author == "uncertain",
                ignored=found.ignored,
            )
            changes.append(change)
        self._log(owner.call, changes)
        uncertain = not by_command or any(other.kind == "command" for other in others)
        for news in findings.git:
            event = GitChanged(
                owner.call,
                self.name(Path(news.top)),
                news.old_head,
                news.new_head,
                news.stashed,
                tuple(news.dropped),
                git_dir=news.git_dir,
                refs=news.refs,
                messages=tuple(news.dropped.values()),
                lost=news.lost,
                is_new=news.is_new,
                uncertain=uncertain,
            )
            self._session.append(event)
        return paths

    def _give_up(self, root: Path, problem: str) -> None:
        if window := self._windows.pop(root, None):
            self._changes.journal.end(window.row, {})
            text = f"What the last command changed is not known, and cannot be undone: {problem}."
            self._session.append(Notice(text, "warning"))

    def name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    async def _join(self, more: Sequence[Path] = ()) -> list[ScannerClient]:
        boundary, files = self._ctx[Boundary], self._ctx[Files]
        roots = list(dict.fromkeys(await files.resolve_all([*boundary.workspace, *more])))
        self._root = roots[0]
        # Zed gives the home as a root when one file in it is open.
        home = Path.home().resolve()
        self._home = next(filter(home.is_relative_to, roots), None)
        roots = [root for root in roots if not home.is_relative_to(root)]
        if not self._scanners.keys() >= set(roots):
            secret = await files.resolve_all(boundary.secret)
            for root in roots:
                if root not in self._scanners:
                    self._scanners[root] = self._snapshots.join(self._changes.store, root, secret)
        return [self._scanners[root] for root in roots]

    async def _close(self) -> None:
        self._running = []
        try:
            await self._scan()
        finally:
            while self._scanners:
                await self._snapshots.leave(self._scanners.popitem()[1])


def _owner(then: Sequence[Running], now: Sequence[Running]) -> Running | None:
    started = [running for running in then if running.has_started]
    jobs = {running.call: running for running in (*then, *now) if running.kind == "job"}
    commands = (each for each in reversed(started) if each.kind == "command")
    # The call that starts a job does nothing itself.
    own = next((command for command in commands if command.call not in jobs), None)
    return own or (jobs.get(started[-1].call, started[-1]) if started else None)
