"""The intents of the editing tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.seams.edits import Edit, Edits
from dsh_acp.seams.files import Files, not_found
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError

if TYPE_CHECKING:
    from dsh_plugins.tools.files.patch import Hunk

TOLERATED = (
    "Your text differed from the file's in white space, quotes or line numbers. "
    "One place fitted, and it was changed, with the file's own indentation."
)


class Draft:
    """The files of one call, as they will be. A change sees the changes before it."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._edits, self._session = ctx, ctx[Edits], ctx[Session]
        self._old: dict[Path, bytes | None] = {}
        self._new: dict[Path, bytes | None] = {}
        self._moves: dict[Path, Path] = {}
        self._was_exact = True

    async def write(self, path: Path, content: str) -> None:
        data = await self._current(path)
        if data is not None and data is self._old[path]:
            self._edits.require_seen(path, data)
        if data is not None and not text.is_well_encoded(data):
            raise ToolError(
                "This file is not UTF-8, so replacing it would damage what you could not see. "
                "Change its ASCII parts with `edit`, or convert it with `iconv` first."
            )
        self._new[path] = text.rewrite(self._old[path] or b"", content)

    async def replace(self, path: Path, old: str, new: str, everywhere: bool) -> None:
        from dsh_plugins.tools.files import matching  # its patterns would slow the start

        if not old and not await self._current(path):  # how other agents' `edit` creates a file
            await self.write(path, new)
            return
        data = await self._existing(path)
        self._new[path], was_exact = await run_sync(matching.replace, data, old, new, everywhere)
        self._was_exact &= was_exact

    async def update(self, path: Path, hunks: "Sequence[Hunk]") -> None:
        from dsh_plugins.tools.files import patch

        self._new[path], was_exact = await run_sync(patch.apply, await self._existing(path), hunks)
        self._was_exact &= was_exact

    async def delete(self, path: Path) -> None:
        await self._existing(path)
        self._new[path] = None

    async def move(self, path: Path, to: Path) -> None:
        if await self._current(to) is not None:
            raise ToolError(f"{self._session.label(to)} already exists.")
        self._new[to], self._new[path] = await self._existing(path), None
        self._moves[path] = to

    async def intent(self) -> Intent:
        old = self._old
        changed = {path: new for path, new in self._new.items() if new != old[path]}
        if not changed:
            return structs.replace(self.failure(ToolError()), run=_nothing_to_do)
        moves = []
        for path, to in self._moves.items():
            if path in changed and changed[path] is None and to in changed and old[to] is None:
                moves.append(Edit(path, old[path], changed.pop(to), moved_to=to))
                del changed[path]
        edits = [Edit(path, old[path], new) for path, new in changed.items()]
        return await self._edits.intent([*edits, *moves], "" if self._was_exact else TOLERATED)

    def failure(self, error: ToolError) -> Intent:
        return self._edits.failure(list(self._old), error)

    async def _current(self, path: Path) -> bytes | None:
        if path not in self._old:
            self._old[path] = self._new[path] = await self._edits.current(path)
        return self._new[path]

    async def _existing(self, path: Path) -> bytes:
        data = await self._current(path)
        if data is None:
            raise ToolError(await not_found(self._ctx[Files], path))
        return data


async def _nothing_to_do() -> str:
    return "Nothing was changed: it is already like that."


async def writing(ctx: Context, path: Path, content: str) -> Intent:
    draft = Draft(ctx)
    await draft.write(path, content)
    return await draft.intent()


async def replacing(ctx: Context, path: Path, edits: Sequence[tuple[str, str, bool]]) -> Intent:
    draft = Draft(ctx)
    for number, (old, new, everywhere) in enumerate(edits, start=1):
        try:
            await draft.replace(path, old, new, everywhere)
        except ToolError as error:
            which = f"Nothing was changed. Edit {number}: " if len(edits) > 1 else ""
            return draft.failure(ToolError(f"{which}{error}"))
    return await draft.intent()


async def patching(ctx: Context, source: str, workdir: str) -> Intent:
    draft = Draft(ctx)

    def path_of(name: str) -> Path:
        return ctx[Session].path(name if name.startswith("~/") else str(Path(workdir, name)))

    from dsh_plugins.tools.files import patch

    for section in patch.parse(source):
        path = path_of(section.path)
        try:
            if section.action == "Add":
                await draft.write(path, "".join(f"{line}\n" for line in section.lines))
            elif section.action == "Delete":
                await draft.delete(path)
            elif section.hunks:
                await draft.update(path, section.hunks)
            if section.move_to and path_of(section.move_to) != path:
                await draft.move(path, path_of(section.move_to))
        except ToolError as error:
            return draft.failure(ToolError(f"Nothing was changed. {section.path}: {error}"))
    return await draft.intent()
