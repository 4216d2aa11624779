"""Asks the user about each protected file that changed while a command ran.

A sandbox cannot stop a new file, Landlock protects none, and git has to change some. So what a
command could have changed is compared afterwards. Nothing tells who made a change, and it may be
the user's own, so it stays on disk until they answer. If they do not, the next command asks again.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib.folder_index import MAX_FOLDERS, PROTECTED_NAMES, FolderIndex, shared_index
from dsh_acp.lib.mode import is_read_only
from dsh_acp.lib.patches import diff_of_change, mode_change
from dsh_acp.lib.wording import listed
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import ABSENT, Change, Changes, FilesChanged
from dsh_acp.seams.events import Diff, Notice, Reminder, UserAnswered
from dsh_acp.seams.markdown import code
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Tools
from dsh_plugins.safety.sandbox import watches_folder
from dsh_plugins.safety.sandbox.copies import Copies, Listing
from dsh_plugins.safety.sandbox.harmless import Harmless
from dsh_plugins.safety.sandbox.plan import Plan, protected_in_git
from dsh_plugins.safety.sandbox.planner import Planner
from dsh_plugins.safety.sandbox.providers import Choice
from dsh_plugins.safety.sandbox.run import Run
from dsh_plugins.safety.sandbox.watches import Watch, Watches

MAX_NAMED = 10
MAX_DIFFS = 100

_CHOICES = (
    "The command may have done this, or you. Allow leaves the files as they are now. Reject puts "
    "them back as they were, and keeps a copy of this version."
)
_NOT_ALL_SHOWN = f"Only the first {MAX_DIFFS} files are shown."
_CHECK_THEM = "Such files can run code outside the sandbox, so check them."


class Review:
    def __init__(self, ctx: Context, planner: Planner) -> None:
        self._ctx, self._planner, self._session = ctx, planner, ctx[Session]
        self._copies = Copies()
        self._indexes: list[FolderIndex] = []
        self._watches = Watches(watches_folder(ctx), str(self._session.cwd), self._copies)
        self._workspace: tuple[Path, ...] = ()
        self._roots: list[str] = []
        self._walked = anyio.Event()
        self._asking: set[Watch] = set()
        self._told: set[Watch] = set()
        ctx.effect(self._watches.close)

    def prepare(self) -> None:
        """Begin to look through the workspace's subfolders, if that has not been done."""
        workspace = tuple(self._ctx[Boundary].workspace)
        if workspace != self._workspace:
            self._workspace, self._roots = workspace, list(map(os.path.realpath, workspace))
            secret = self._ctx[Boundary].secret
            self._indexes = [shared_index(self._ctx, root, secret) for root in workspace]
            self._walked = anyio.Event()
            self._ctx.spawn(self._walk, self._walked)

    async def ready(self) -> None:
        self.prepare()
        if not self._walked.is_set():
            await self._walked.wait()

    @contextmanager
    def watching(self, run: Run, plan: Plan, choice: Choice) -> Iterator[None]:
        writable = {str(path): access == "write" for path, access in plan.rules.items()}
        if choice.name == "landlock":  # it cannot close a path inside an open folder
            writable = {path: True for path, is_open in writable.items() if is_open}
        watch, has_ended_by_itself = self._begin(run, writable), False
        self._watches.save(watch)
        try:
            yield
            has_ended_by_itself = True
        finally:
            if self._end(watch) and run.has_returned:
                if has_ended_by_itself:
                    self._ctx.spawn(self._ask, watch, run)
                else:  # the session may be closing
                    self._tell_undecided(watch)

    @contextmanager
    def only_telling(self, run: Run) -> Iterator[None]:
        """Warn, without asking, if a command outside the sandbox changes protected files."""
        watch = self._begin(run, {"/": True})
        try:
            yield
        finally:
            if changes := self._unexpected(watch):
                self._warn(f"{self._what_changed(watch, changes)}. {_CHECK_THEM}")

    async def ask_about(self, run: Run) -> None:
        for watch in self._undecided(run):
            await self._ask(watch, run)

    def leave(self, run: Run) -> None:
        """Name what a run leaves undecided, as one that is stopped does."""
        for watch in self._undecided(run):
            self._tell_undecided(watch)

    async def take_over(self) -> None:
        """Name what a session that was killed or closed left undecided in this workspace."""
        if self._session.is_subagent:
            return
        for watch in self._watches.adopt():
            if not watch.has_ended:
                await self.ready()
            if watch.has_ended or self._end(watch):
                self._tell_undecided(watch)

    async def ask_about_earlier_commands(self, call: Call, command: Command) -> None:
        await self.take_over()
        for watch in self._undecided():
            await self._ask(watch, Run(call, command, Terms()))

    async def _walk(self, walked: anyio.Event) -> None:
        try:
            for index in self._indexes:
                await run_sync(index.paths, abandon_on_cancel=True)
        finally:
            walked.set()
        if any(index.is_cut for index in self._indexes):
            self._warn(
                f"The workspace has over {MAX_FOLDERS:,} folders. In the deepest ones, a command's "
                "changes to protected files are not noticed."
            )

    def _begin(self, run: Run, writable: dict[str, bool]) -> Watch:
        approved = list(map(str, run.terms.approved))
        workspace = str(self._session.cwd)
        watch = Watch(workspace, run.call.id, run.name, writable, approved, run.terms.git_settings)
        watch.before = self._copies.take(filter(watch.can_write, self._protected(watch)))
        return watch

    def _end(self, watch: Watch) -> bool:
        """Narrow the watch to what changed. Returns whether anything did."""
        changes = self._unexpected(watch)
        watch.before = Listing({change.path: change.before for change in changes})
        watch.has_ended = True
        if changes:
            with suppress(OSError):  # on a full disk, the earlier version of the watch serves
                self._watches.save(watch)
        else:
            self._watches.drop(watch)
        return bool(changes)

    def _protected(self, watch: Watch) -> set[Path]:
        terms = Terms(approved=tuple(map(Path, watch.approved)))
        return self._planner.unapproved(terms) | set(self._protected_in_subfolders())

    def _protected_in_subfolders(self) -> Iterator[Path]:
        for root, path in ((index.root, path) for index in self._indexes for path in index.paths()):
            folder, name = os.path.split(path)
            if folder in self._roots or name.lower() not in PROTECTED_NAMES:
                continue
            if not PROTECTED_NAMES.isdisjoint(folder.removeprefix(root).lower().split("/")):
                continue  # the folder around it is watched whole
            if name.lower() == ".git" and os.path.isdir(path) and not os.path.islink(path):
                yield from protected_in_git(Path(path))
            else:
                yield Path(path)

    def _unexpected(self, watch: Watch) -> list[Change]:
        protected = self._protected(watch)
        changes = self._copies.since(watch.before, filter(watch.can_write, protected))
        if not changes:
            return []
        harmless = Harmless(self._copies, watch, protected, self._roots)
        return [change for change in changes if not harmless.covers(change)]

    def _undecided(self, run: Run | None = None) -> list[Watch]:
        ended = (watch for watch in self._watches.open if watch.has_ended)
        return [watch for watch in ended if run is None or watch.call == run.call.id]

    def _still_changed(self, watch: Watch) -> list[Change]:
        states = watch.before.files.items()
        changes = (Change(path, old, self._copies.state_at(path)) for path, old in states)
        return [change for change in changes if change.before != change.after]

    async def _ask(self, watch: Watch, run: Run) -> None:
        if watch in self._asking or watch not in self._watches.open:
            return
        self._asking.add(watch)
        try:
            changes = self._still_changed(watch)
            if changes and not is_read_only(self._ctx):  # where the policy would refuse unasked
                await self._decide(watch, changes, run)
        finally:
            self._asking.remove(watch)
            if self._still_changed(watch):
                self._tell_undecided(watch)
            else:
                self._watches.drop(watch)

    async def _decide(self, watch: Watch, changes: list[Change], run: Run) -> None:
        async def keep() -> str:
            self._accept(changes)
            return "Kept."

        intent = Intent(
            self._what_changed(watch, changes),
            keep,
            writes=tuple(Path(change.path) for change in changes[:MAX_NAMED]),
            diffs=tuple(map(self._diff, changes[:MAX_DIFFS])),
            once=True,
            detail=_CHOICES if len(changes) <= MAX_DIFFS else f"{_NOT_ALL_SHOWN} {_CHOICES}",
        )
        call = run.inner_call("protected_files", {"files": [change.path for change in changes]})
        result = await self._ctx[Tools].perform(call, "edit", intent)
        answers = [said.answer for said in self._session.all(UserAnswered) if said.id == call.id]
        # With nobody to ask, as in a script, no later question would catch the command's change.
        is_unattended = not answers and watch.call == run.call.id and not run.has_returned
        if result.refused and (answers == ["reject_once"] or is_unattended):
            recorded = self._ctx.scope.get(Changes)
            async with recorded.editing([c.path for c in changes]) if recorded else nullcontext():
                done = self._put_back(watch, changes)
                if recorded:
                    self._record_as_put_back(recorded, watch.call, done)

    def _accept(self, changes: list[Change]) -> None:
        """A job that saw the same change does not ask about it again."""
        for watch in self._watches.open:
            files = watch.before.files
            for change in changes:
                usual = None if watch.has_ended else ABSENT
                if files.get(change.path, usual) == change.before:
                    files[change.path] = change.after
                    if change.after == ABSENT and not watch.has_ended:
                        del files[change.path]
            self._watches.save(watch)

    def _put_back(self, watch: Watch, changes: list[Change]) -> list[Change]:
        folder, done, stuck = self._session.file(f"held-{os.urandom(4).hex()}"), [], []
        for change in sorted(changes, key=lambda change: change.before != ABSENT):
            if self._copies.state_at(change.path) != change.after:
                continue  # it was saved again meanwhile, and the answer was not about that
            try:
                name = self._session.label(Path(change.path)).lstrip("/")
                self._copies.copy_out(change, folder / name)
                self._copies.put(Path(change.path), change.before)
                done.append(change)
            except OSError:
                stuck.append(change)
            del watch.before.files[change.path]
        if done:
            text = f"A change to protected files was put back: {self._listed(done)}."
            where = f" The changed version is in {code(str(folder))}." if folder.exists() else ""
            self._warn(f"{text}{where}")
            self._session.append(Reminder("sandbox", f"{text} The user has not allowed it."))
        if stuck:
            self._warn(f"{self._listed(stuck)} could not be put back. {_CHECK_THEM}")
        self._watches.save(watch)
        return done

    def _record_as_put_back(self, recorded: Changes, call: str, done: list[Change]) -> None:
        root, paths = os.path.realpath(self._session.cwd), {change.path for change in done}
        parents = set(map(os.path.dirname, paths))
        paths.update(folder for folder in parents if not os.path.lexists(folder))
        events = (event for event in self._session.all(FilesChanged) if event.call == call)
        logged = [change for event in events for change in recorded.load(event.changes)]
        undone = (change for change in reversed(logged) if os.path.join(root, change.path) in paths)
        recorded.log(call, [structs.replace(c, before=c.after, after=c.before) for c in undone])

    def _tell_undecided(self, watch: Watch) -> None:
        changes = self._still_changed(watch)
        if changes and watch not in self._told:
            self._told.add(watch)
            self._warn(
                f"{self._what_changed(watch, changes)}. That may have been you, so nothing was put "
                f"back. {_CHECK_THEM} You will be asked before the next command."
            )

    def _warn(self, text: str) -> None:
        self._session.append(Notice(text, "warning"))

    def _what_changed(self, watch: Watch, changes: list[Change]) -> str:
        return f"Protected {self._listed(changes)} changed while {watch.command} ran"

    def _listed(self, changes: list[Change]) -> str:
        return listed([code(self._session.label(Path(c.path))) for c in changes], MAX_NAMED)

    def _diff(self, change: Change) -> Diff:
        diff = diff_of_change(Path(change.path), change, self._copies.content)
        summary = mode_change(change) if change.before.content == change.after.content else ""
        return diff or Diff(change.path, "", f"({summary or 'changed, with no lines to show'})\n")
