"""Carries out the edits of every editing tool: all of a call's files change, or none.

`locks` keeps parallel edits apart, `writing` makes the writes, and `unfinished` completes the
record of an edit that was cut short.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.lib import text
from dsh_acp.seams import markdown
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Changes, ChildExecute
from dsh_acp.seams.config import Home
from dsh_acp.seams.edits import ALL_LINES, Edit, Edits, FileSeen, LineRanges, Seen, keep_copy
from dsh_acp.seams.events import Diff, Prompted, ToolKind
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Preparing
from dsh_acp.seams.tools import Execute, Intent, Result, ToolError
from dsh_plugins.changes.edits.locks import locked
from dsh_plugins.changes.edits.masks import MaskedFiles, has_numbered_mask
from dsh_plugins.changes.edits.seen import SeenFiles, in_both
from dsh_plugins.changes.edits.unfinished import UnfinishedEdits
from dsh_plugins.changes.edits.writing import Step, Writing

needs = (Boundary, Files, Home, Session)
wants = (Changes,)
provides = (Edits,)

_DONE = {"Create": "Created", "Edit": "Changed", "Move": "Moved", "Delete": "Deleted"}
_KINDS: dict[str, ToolKind] = {"Move": "move", "Delete": "delete"}


class WholeEdits(Edits):
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._files, self._session = ctx, ctx[Files], ctx[Session]
        self._seen = SeenFiles(self._session, ctx.get(Changes))
        self._masked = MaskedFiles()
        self._seen_since_start: set[Path] = set()

    async def current(self, path: Path) -> bytes | None:
        data = await self._real(path)
        self._session.refresh_secrets(path)
        return data and self._masked.view(path, data)

    async def _real(self, path: Path) -> bytes | None:
        try:
            return await self._files.read(path)
        except FileNotFoundError:
            return None

    async def intent(self, edits: Sequence[Edit], remark: str = "") -> Intent:
        if not edits:
            raise ToolError("There is nothing to change.")
        edits = [self._masked.unmasked(edit, self._session.label(edit.path)) for edit in edits]
        steps = [step for edit in edits for step in await self._steps(edit)]
        paths = tuple(step.path for step in steps)
        if len(paths) > 1 and len(set(await self._files.resolve_all(paths))) < len(paths):
            raise ToolError("One file is changed under two names. Use one name for it.")
        shown = await run_sync(lambda: [_diff(edit) for edit in edits])

        async def report() -> str:
            reports = [await self._report(edit) for edit in edits]
            return "\n".join([*reports, remark]).strip()

        first, is_single = edits[0], len(edits) == 1
        return Intent(
            f"{_verb(first)} {self._names(first)}" if is_single else f"Edit {len(edits)} files",
            Writing(self._files, self._session.label, steps, partial(self._check, steps), report),
            writes=paths,
            diffs=tuple(diff for diff, _ in shown),
            line=shown[0][1] if is_single else None,
            detail="" if is_single else self._listing(edits),
            kind=_KINDS.get(_verb(first), "edit") if is_single else "edit",
        )

    def failure(self, paths: Sequence[Path], error: ToolError) -> Intent:
        async def fail() -> str:
            raise error

        title = f"Edit {', '.join(map(self._session.label, paths))}"
        return Intent(title, fail, reads=tuple(paths), kind="read", alone=True)

    def seen(self) -> Mapping[Path, Seen]:
        return self._seen.now()

    def note_seen(self, path: Path, data: bytes, left_out: LineRanges = ()) -> None:
        keep_copy(self._session, data)
        self._seen_since_start.add(path)
        if left_out and (unseen := self._unseen(path, data)) is not None:
            left_out = in_both(left_out, unseen)
        self._session.append(FileSeen(str(path), hashlib.sha256(data).hexdigest(), left_out))

    def require_seen(self, path: Path, data: bytes) -> None:
        name, unseen = self._session.label(path), self._unseen(path, self._masked.real(path, data))
        if unseen:
            raise ToolError(
                f"You have not seen all of {name}, so replacing it would drop the rest. Use "
                f"`edit`, or read on with offset={unseen[0][0]}. A line that `read` cuts, and a "
                "notebook's outputs, can be changed only with `edit` or a command."
            )
        if unseen is None:
            if self.seen().get(path, Seen("", "")).read:
                raise ToolError(f"{name} has changed since you read it. Read it again.")
            raise ToolError(f"Read {name} before changing it.")
        # Values of one name are numbered as they are learnt, so a restart can swap their masks.
        if path not in self._seen_since_start and has_numbered_mask(data):
            raise ToolError(f"The masks in {name} may have changed. Read it again.")

    def _unseen(self, path: Path, data: bytes) -> LineRanges | None:
        """The lines that the model has not seen. None if it knows nothing of this content."""
        prompt = self._session.last(Prompted)
        attached = prompt.attached if prompt else ()
        if not data or (attached and text.fingerprint(text.decode(data)) in attached):
            return ()
        seen = self.seen().get(path)
        return seen.unseen if seen and seen.read == hashlib.sha256(data).hexdigest() else None

    async def _steps(self, edit: Edit) -> list[Step]:
        if edit.new is not None and edit.moved_to is None:
            return [Step(edit.path, edit.old, edit.new)]
        entry = await self._files.stat(edit.path)
        if entry is None or entry.kind != "file":
            name = self._session.label(edit.path)
            raise ToolError(f"{name} is not a regular file. Move or delete it with a command.")
        removal = Step(edit.path, edit.old, None, entry.mode)
        if edit.moved_to is None:
            return [removal]
        if await self._files.stat(edit.moved_to):
            raise ToolError(f"{self._session.label(edit.moved_to)} already exists.")
        return [Step(edit.moved_to, None, edit.new, entry.mode), removal]

    async def _check(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if step.old is None:
                await self._require_workspace(step.path)
            if await self._real(step.path) != step.old:
                name = self._session.label(step.path)
                raise ToolError(f"{name} changed while this waited for its turn. Read it again.")

    async def _require_workspace(self, path: Path) -> None:
        """A write makes the folders that it lacks, which must not bring back a renamed project."""
        for root in filter(path.is_relative_to, self._ctx[Boundary].workspace):
            if await self._files.stat(await self._files.resolve(root)) is None:
                raise ToolError(
                    f"The workspace {root} is gone: it was moved, renamed or deleted. "
                    "Ask the user to open it where it is now."
                )

    async def _report(self, edit: Edit) -> str:
        report = f"{_DONE[_verb(edit)]} {self._names(edit)}."
        if edit.new is None:
            return report
        path = edit.moved_to or edit.path
        try:
            saved = await self._files.read(path)
        except OSError:  # the edit is made, so the call has not failed
            return f"{report} It could not be read back; read it before editing it again."
        # Changing a part of a file does not show the model the rest.
        if (unseen := self._unseen(edit.path, edit.old or b"")) is not None:
            self.note_seen(path, saved, ALL_LINES if unseen else ())
        if saved != edit.new:
            report += " It was reformatted on saving; read it before editing it again."
        return report

    def _names(self, edit: Edit, styled: Callable[[str], str] = str) -> str:
        paths = filter(None, (edit.path, edit.moved_to))
        return " to ".join(styled(self._session.label(path)) for path in paths)

    def _listing(self, edits: Sequence[Edit]) -> str:
        """Zed shows a card's diffs without their files' names."""
        lines = []
        for number, edit in enumerate(edits, start=1):
            lines.append(f"{number}. {_verb(edit)} {self._names(edit, markdown.code)}")
        return "\n".join(lines)


def _verb(edit: Edit) -> str:
    if edit.old is None:
        return "Create"
    if edit.new is None:
        return "Delete"
    return "Move" if edit.moved_to else "Edit"


def _diff(edit: Edit) -> tuple[Diff, int]:
    old, new = edit.old, edit.new or b""
    if old and text.is_binary(old) and edit.new in (None, old):  # it is only deleted or moved
        old = f"(Binary, {len(old):,} bytes.)\n".encode()
        new = old if new else b""
    diff, line = text.diff(edit.moved_to or edit.path, old, new)
    moved_from = str(edit.path) if edit.moved_to else ""
    return structs.replace(diff, deleted=edit.new is None, moved_from=moved_from), line


def apply(ctx: Context) -> None:
    ctx.provide(Edits, WholeEdits(ctx))
    files, session, changes = ctx[Files], ctx[Session], ctx.get(Changes)

    # Outside the recording, which would otherwise take another call's write for this one's.
    @ctx.wrap(Execute, before="recording")
    async def one_at_a_time(point: Execute, next: Next[Result]) -> Result:
        if not point.intent.writes or point.intent.command:
            return await next()
        async with locked(ctx[Home].data / "locks", await files.resolve_all(point.intent.writes)):
            return await next()

    # A subagent's calls are recorded by its parent.
    if changes and not session.is_subagent:
        _follow_edits(ctx, UnfinishedEdits(session, files, changes))


def _follow_edits(ctx: Context, unfinished: UnfinishedEdits) -> None:
    async def follow(point: Execute | ChildExecute, next: Next[Result]) -> Result:
        if point.intent.has_effects:
            await unfinished.settle()
        if isinstance(point.intent.run, Writing):
            return await unfinished.follow(point.call.id, point.intent.run, next)
        return await next()

    ctx.wrap(Execute, before="recording")(follow)
    ctx.wrap(ChildExecute, before="recording")(follow)

    @ctx.wrap(Preparing)
    async def settle(point: Preparing, next: Next[None]) -> None:
        if not point.opening:  # a target that is out of reach must not hold up the opening
            await unfinished.settle()
        await next()
