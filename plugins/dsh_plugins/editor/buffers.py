"""Files as the user sees them: reads include unsaved text, and writes go through the editor.

An editor does not say whether a buffer is unsaved or only behind the disk, so each read is compared
with the last one:

    the disk   the buffer                                       the file is
    same       anything                                         the buffer
    moved      as it was, with nothing unsaved                  the disk
    moved      holds the disk's change: saved, then typed on    the buffer
    moved      anything else                                    in conflict, until the user decides

A file's first read is compared with what it held before the session's commands changed it.
"""

import errno
import hashlib
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.lib import text
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.editor import Editor
from dsh_acp.seams.events import Notice, Prompted, ToolFinished
from dsh_acp.seams.files import Files
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import PostExecute, Result

needs = (Files, Session)
wants = (Editor,)
provides = (Files,)

MAX_NAMED = 3
MAX_BUFFER_BYTES = 8 * 2**20
# How long an editor may take to notice what a command did to a file.
RELOAD_SECONDS = 1.0
CONFLICT = (
    "This file has unsaved changes in the editor, and has also changed on disk. "
    "Ask the user to save or reload it"
)
NOT_SAVED = (
    "The editor said that it saved this file, but the file is as it was. Either the editor dropped "
    'the change or its formatter undid it. The setting `buffers = "disk"` writes past the editor'
)
NO_ANSWER = "This file had unsaved changes, and the editor does not answer. Ask the user to save it"
SILENT = (
    "The editor did not answer a request for a file. Until your next prompt, files are read and "
    "written on disk, without their unsaved text."
)
# How long an editor may take to save after it has said that it did.
SAVE_SECONDS = 0.5


class Settings(Table, frozen=True):
    buffers: Literal["auto", "editor", "disk"] = "auto"


class Seen(Struct, frozen=True):
    disk: str
    buffer: str
    is_unicode: bool = True
    """Whether the disk's bytes are valid text. If not, the editor has its own guess at them."""

    @property
    def is_saved(self) -> bool:
        if self.is_unicode:
            return self.disk == self.buffer
        return re.sub(r"[^\0-\x7f]", "", self.disk) == re.sub(r"[^\0-\x7f]", "", self.buffer)


class View(Struct, frozen=True):
    data: bytes | None
    """None if there is no such file."""
    source: Literal["disk", "saved buffer", "unsaved buffer", "last unsaved buffer"]


class Knowledge(Struct):
    """What a thread has learnt of its editor. Its subagents share it."""

    since: int
    """The `seq` from which the thread's log has been watched."""
    seen: dict[Path, Seen] = {}
    reloaded_at: float = 0
    is_silent: bool = False


_knowledge: WeakKeyDictionary[Editor, Knowledge] = WeakKeyDictionary()


class BufferedFiles:
    def __init__(self, ctx: Context, editor: Editor) -> None:
        self._ctx, self._session, self._disk, self._editor = ctx, ctx[Session], ctx[Files], editor
        since = self._session.records[-1].seq if self._session.records else 0
        self._known = _knowledge.setdefault(editor, Knowledge(since))
        self._seen = self._known.seen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._disk, name)

    def note_result(self, result: ToolFinished) -> None:
        if result.exit_code is not None:
            self._known.reloaded_at = time.monotonic() + RELOAD_SECONDS

    def note_prompt(self, _: Prompted) -> None:
        if not self._session.is_subagent:
            self._known.is_silent = False

    async def unsaved(self) -> list[Path]:
        paths = []
        for path, seen in list(self._seen.items()):
            if not seen.is_saved and _lines(await self._on_disk(path) or b"") == seen.disk:
                paths.append(path)
        return paths

    async def read(self, path: Path) -> bytes:
        data = (await self._view(await self._plain(path))).data
        if data is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))
        return data

    async def write(self, path: Path, data: bytes) -> None:
        path = await self._plain(path)
        last, view = self._seen.get(path), await self._view(path)
        if view.source == "last unsaved buffer":
            raise OSError(errno.EIO, NO_ANSWER, str(path))
        if view.source == "unsaved buffer":
            if last is None or last.buffer != self._seen[path].buffer:
                raise OSError(errno.EBUSY, "The editor has unsaved changes. Read it", str(path))
            await self._save(path, data)
        elif view.data is None and _survives_an_editor(data):
            try:
                await self._save(path, data)
            except OSError:  # it is outside the project
                await self._disk.write(path, data)
        elif view.source == "saved buffer" and _survives_an_editor(data):
            await self._save(path, data)
        else:
            await self._disk.write(path, data)

    async def _save(self, path: Path, data: bytes) -> None:
        before, last = await self._on_disk(path), self._seen.get(path)
        await self._editor.write(path, text.decode(data))
        saved = await self._on_disk(path)
        with anyio.move_on_after(SAVE_SECONDS):
            while saved == before != data:
                await anyio.sleep(SAVE_SECONDS / 10)
                saved = await self._on_disk(path)
        if saved == before != data:
            await self._save_the_buffer(path, data, last)
        # The editor may have formatted the text, but the BOM and the line ending are not its call.
        if saved and saved != before and _survives_an_editor(saved):
            styled = text.rewrite(data, _lines(saved))
            if styled != saved:
                await self._disk.write(path, styled)
        self._seen.pop(path, None)
        await self._view(path)

    async def _save_the_buffer(self, path: Path, data: bytes, last: Seen | None) -> None:
        """The editor did not save. If it took the text, commands must see that text too."""
        buffer = await self._buffer(path)
        lines = _lines((buffer or "").encode(errors="replace"))
        is_as_it_was = lines == (last.buffer if last else "") and lines != _lines(data)
        if buffer is None or is_as_it_was:
            raise OSError(errno.EIO, NOT_SAVED, str(path))
        await self._disk.write(path, text.rewrite(data, lines))

    async def _view(self, path: Path) -> View:
        data = await self._on_disk(path)
        if data and not _is_text(data):
            return View(data, "disk")
        buffer, disk, last = await self._buffer(path), _lines(data or b""), self._seen.get(path)
        if buffer is None:
            if last and not last.is_saved and last.disk == disk:
                return View(text.rewrite(data or b"", last.buffer), "last unsaved buffer")
            return View(data, "disk")
        now = Seen(disk, _lines(buffer.encode(errors="replace")), text.is_well_encoded(data or b""))
        if now.is_saved:
            self._seen[path] = now
            return View(data, "saved buffer")
        last = last or await self._before_commands(path, data)
        if last and last.buffer == now.buffer and last.is_saved:
            return View(data, "disk")
        if not last or last.disk != now.disk:
            if (wait := self._known.reloaded_at - time.monotonic()) > 0:
                await anyio.sleep(wait)
                return await self._view(path)
            if last and not _was_saved_and_typed_on(last.disk, now):
                raise OSError(errno.EBUSY, CONFLICT, str(path))
        self._seen[path] = now
        return View(text.rewrite(data or b"", now.buffer), "unsaved buffer")

    async def _buffer(self, path: Path) -> str | None:
        if self._known.is_silent:
            return None
        try:
            return await self._editor.read(path)
        except TimeoutError:
            if not self._known.is_silent:
                self._known.is_silent = True
                self._session.append(Notice(SILENT, "warning"))
            return None

    async def _before_commands(self, path: Path, data: bytes | None) -> Seen | None:
        """The file as it was, if it now holds what the session's commands made of it."""
        changes = self._ctx.scope.get(Changes)  # it needs `Files`, so it cannot be declared
        if changes is None:
            return None
        root, real = await self._disk.resolve_all([self._session.cwd, path])
        name = str(real.relative_to(root) if real.is_relative_to(root) else real)
        change = changes.since(self._known.since, claim_all=True).get(name)
        hash = "" if data is None else hashlib.sha256(data).hexdigest()
        if change is None or change.after.content != hash:
            return None
        content = await run_sync(changes.content, change.before)
        before = _lines(content or b"")
        return Seen(before, before)

    async def _on_disk(self, path: Path) -> bytes | None:
        try:
            return await self._disk.read(path)
        except FileNotFoundError:
            return None

    async def _plain(self, path: Path) -> Path:
        """Editors know a file by the path that it was opened with, so links stay if they can."""
        return await self._disk.resolve(path) if ".." in path.parts else path


def _lines(data: bytes) -> str:
    return text.decode(data).replace("\r", "\n")


def _is_text(data: bytes) -> bool:
    return len(data) <= MAX_BUFFER_BYTES and b"\0" not in data


def _survives_an_editor(data: bytes) -> bool:
    """Whether a file is UTF-8 with one kind of line ending, which is all that a buffer can hold."""
    return _is_text(data) and text.rewrite(data, _lines(data)) == data


def _was_saved_and_typed_on(before: str, now: Seen) -> bool:
    """Whether every line that came or went on the disk did so in the buffer too."""
    old, disk, buffer = (Counter(lines.split("\n")) for lines in (before, now.disk, now.buffer))
    added, removed = disk - old, old - disk
    return bool(added or removed) and added <= buffer - old and removed <= old - buffer


def apply(ctx: Context, settings: Settings) -> None:
    editor, choice = ctx.get(Editor), settings.buffers
    if not editor or choice == "disk" or (choice == "auto" and editor.damages_files):
        return
    files, told = BufferedFiles(ctx, editor), set[Path]()
    ctx.provide(Files, files)
    ctx.on(ToolFinished)(files.note_result)
    ctx.on(Prompted)(files.note_prompt)
    ctx.on(Prompted)(lambda _: told.clear())

    @ctx.wrap(PostExecute)
    async def say_what_commands_miss(point: PostExecute, next: Next[Result]) -> Result:
        result = await next()
        unsaved = set(await files.unsaved()) - told if point.intent.command else set()
        if not unsaved:
            return result
        told.update(unsaved)
        names = listed(sorted(map(ctx[Session].label, unsaved)), MAX_NAMED)
        remark = Text(f"(Commands do not see the unsaved text that you read in {names}.)")
        return structs.replace(result, content=(*result.content, remark))
