"""Full-text search over the sessions of any store."""

from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.seams.archive import Archive, Hit
from dsh_acp.seams.config import Home
from dsh_acp.seams.store import Deleted, Moved, Store

if TYPE_CHECKING:
    from dsh_plugins.sessions.archive.index import Index

needs = (Home, Store)
provides = (Archive,)


class IndexedArchive(Archive):
    def __init__(self, ctx: Context) -> None:
        self._store, self._file = ctx[Store], ctx[Home].data / "index" / "search-2.db"

    async def search(self, text: str, cwd: Path | None, limit: int = 20) -> list[Hit]:
        return await run_sync(self._index().search, text, cwd, limit, abandon_on_cancel=True)

    def forget(self, deleted: Deleted) -> None:
        if self._file.exists():
            self._index().forget(deleted.header.id)

    def move(self, moved: Moved) -> None:
        if self._file.exists():
            self._index().forget_workspace(moved.sessions)

    def _index(self) -> "Index":
        from dsh_plugins.sessions.archive.index import Index

        self._file.with_name("search-1.db").unlink(missing_ok=True)  # it lacks stopped replies
        return Index(self._store, self._file)


def apply(ctx: Context) -> None:
    archive = IndexedArchive(ctx)
    ctx.provide(Archive, archive)
    ctx.on(Deleted)(archive.forget)
    ctx.on(Moved)(archive.move)
