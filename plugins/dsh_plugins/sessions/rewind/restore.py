"""Putting files back, after showing which. One that somebody else has changed is left alone."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.seams import text
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, Net, State, changed_since, log_changes
from dsh_acp.seams.events import Diff
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.secrets import redact
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, PreExecute, Tools, Verdict
from dsh_plugins.sessions.rewind import OWN_CALL
from dsh_plugins.sessions.rewind.states import Read, blob_name, state_of

MAX_NAMED = 30
MAX_DIFFS = 10
NOT_COVERED = (
    "Not covered: what commands did to ignored files, to git's own state or outside the "
    "workspace; background jobs; files over 10 MB."
)
CHANGED = "because you or another program changed them"
NO_COPY = "because they are formerly ignored, over 10 MB, unreadable or not ordinary files"


def named(paths: Iterable[str]) -> str:
    names = list(paths)
    rest = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
    return ", ".join(map(code, names[:MAX_NAMED])) + rest


async def always_ask(point: PreExecute, next: Next[Verdict]) -> Verdict:
    verdict = await next()
    if point.call.name == OWN_CALL and verdict.decision != "deny":
        return Verdict("ask", "`/redo` can take this back.")
    return verdict


class Restoration:
    def __init__(self, ctx: Context) -> None:
        self._tools, self._session, self._files = ctx[Tools], ctx[Session], ctx[Files]
        self._call = Call(new_call_id(), OWN_CALL, {})
        self.restored: dict[str, Net] = {}
        self.left: dict[str, str] = {}
        """Why each path was left alone."""

    async def back_to(self, seq: int, title: str) -> None:
        """Raises `Failure` if the user or the policy says no."""
        nets = changed_since(self._session.records, self._session.folder, seq)
        if not (plan := await self._possible(nets)):
            return

        async def run() -> str:
            await self._restore(await self._possible(plan))  # the question took time
            return self.summary()

        intent = Intent(
            title,
            run,
            writes=tuple(self._session.cwd / path for path in plan),
            diffs=self._diffs(plan),
            detail="\n\n".join(
                [*_by_fate(plan, "Delete", "Restore"), *self._reasons(), NOT_COVERED]
            ),
            once=True,
        )
        result = await self._tools.perform(self._call, "edit", intent)
        if result.failed and not self.restored:
            raise Failure("Nothing was rewound. To leave the files alone, add `conversation`.")

    def summary(self) -> str:
        done = _by_fate(self.restored, "Deleted", "Put back") or ["No file was put back."]
        return " ".join([*done, *self._reasons()])

    def _reasons(self) -> list[str]:
        return [
            f"Left alone, {reason}: {named(p for p, why in self.left.items() if why == reason)}."
            for reason in dict.fromkeys(self.left.values())
        ]

    def _diffs(self, plan: Mapping[str, Net]) -> tuple[Diff, ...]:
        diffs: list[Diff] = []
        for path, net in plan.items():
            if len(diffs) < MAX_DIFFS and net.before.kind == net.after.kind == "file":
                with suppress(OSError):
                    old, new = (self._session.blob(s.content) for s in (net.after, net.before))
                    if old != new and b"\0" not in old + new and len(old + new) < 200_000:
                        old, new = (redact(text.decode(data)).encode() for data in (old, new))
                        diffs.append(text.diff(self._session.cwd / path, old, new)[0])
        return tuple(diffs)

    async def _possible(self, nets: Mapping[str, Net]) -> dict[str, Net]:
        plan = {}
        for path, net in nets.items():
            await anyio.lowlevel.checkpoint()
            if UNKNOWN in (net.before, net.after):
                self.left[path] = NO_COPY
                continue
            now = await self._state(path, self._files.read)
            if now == net.after and not net.mixed:
                plan[path] = net
            elif now != net.before:
                self.left[path] = CHANGED
        return plan

    async def _state(self, name: str, read: Read) -> State:
        if not await self._is_direct(name):
            return ABSENT
        return await state_of(self._files, self._session.cwd / name, read, blob_name)

    async def _is_direct(self, name: str) -> bool:
        """Whether no link has taken the place of one of its folders."""
        cwd = self._session.cwd
        root, folder = await self._files.resolve_all([cwd, (cwd / name).parent])
        return folder == (root / name).parent or not name

    async def _restore(self, plan: Mapping[str, Net]) -> None:
        folders = [path for path, net in plan.items() if net.before.kind == "folder"]
        steps = [
            *((self._unlock, path) for path in plan),
            *((self._clear, path) for path in reversed(list(plan))),
            *((self._make, path) for path in plan),
            *((self._lock, path) for path in reversed(folders)),
        ]
        # Half a rewind is worse than a late Stop.
        with anyio.CancelScope(shield=True):
            for step, path in steps:
                try:
                    if path not in self.left and await self._is_direct(path):
                        await step(self._session.cwd / path, plan[path])
                except OSError as error:
                    self.left[path] = f"because of an error ({error.strerror})"
            changes = []
            for path, net in plan.items():
                now = await self._state(path, self._files.read_saved)
                if now != net.after:
                    changes.append(Change(path, net.after, now))
                if now == net.before:
                    self.restored[path] = net
                else:
                    self.left.setdefault(path, "because something else is in the way")
            log_changes(self._session, self._call.id, changes)

    async def _unlock(self, path: Path, net: Net) -> None:
        if net.before.kind == "file":
            (self._session.folder / net.before.content).stat()  # before anything is removed
        if net.after.kind in ("file", "folder") and not net.after.mode & stat.S_IWUSR:
            await self._files.chmod(path, net.after.mode | stat.S_IWUSR)

    async def _clear(self, path: Path, net: Net) -> None:
        if net.after.kind == "folder" and net.before == ABSENT and await self._files.names(path):
            return
        if net.after != ABSENT and (net.after.kind != net.before.kind or net.after.kind == "link"):
            await self._files.remove(path)

    async def _make(self, path: Path, net: Net) -> None:
        files, wanted = self._files, net.before
        if wanted.kind == "link":
            await files.link(path, wanted.content)
        elif wanted.kind == "file":
            if (net.after.kind, net.after.content) != ("file", wanted.content):
                await files.write_saved(path, self._session.blob(wanted.content))
            await files.chmod(path, wanted.mode)
        elif wanted.kind == "folder" and net.after.kind != "folder":
            # `Files` makes a folder only on the way to a file.
            await files.write_saved(stand_in := path / f".dsh-{os.urandom(6).hex()}", b"")
            await files.remove(stand_in)

    async def _lock(self, path: Path, net: Net) -> None:
        await self._files.chmod(path, net.before.mode)


def _by_fate(nets: Mapping[str, Net], delete: str, restore: str) -> list[str]:
    """A sentence for the paths that go, and one for those that come back, with these verbs."""
    groups = {
        delete: [path for path, net in nets.items() if net.before == ABSENT],
        restore: [path for path, net in nets.items() if net.before != ABSENT],
    }
    return [f"{verb} {named(paths)}." for verb, paths in groups.items() if paths]
