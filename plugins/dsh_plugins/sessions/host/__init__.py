"""Opens sessions: claims the log, gives it a scope, and mounts its preset there."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import anyio
from anyio.lowlevel import checkpoint
from msgspec.structs import replace

from dsh_acp.kernel import ConfigError, Context, Failure, Next, Plugin, Row, Scope
from dsh_acp.lib.places import Places
from dsh_acp.seams.agent import PreStep
from dsh_acp.seams.config import Config, Home, Tree, WorkspaceConfig
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import (
    EVENT_TYPES,
    OptionSet,
    PromptAccepted,
    Record,
    SubagentChanged,
    TurnEnded,
)
from dsh_acp.seams.options import Options, OptionsChanged
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened, Opening, Preparing, Sessions
from dsh_acp.seams.store import FORMAT, Deleted, Header, NoSuchSession, Store, StoreError
from dsh_plugins.sessions.host.unstarted import Unstarted

needs = (Config, Home, Store)
wants = (WorkspaceConfig,)
provides = (Sessions,)

NOTE_AFTER_SECONDS = 0.002
"""Time for a turn's answer to leave first."""


class Host(Sessions):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._places, self._unstarted = Places(ctx[Home].data), Unstarted(ctx[Home].data)

    async def open(self, opening: Opening, attach: Callable[[Context], None]) -> Scope:
        if not opening.cwd.is_absolute() or not os.path.isdir(opening.cwd):
            raise Failure(f"The workspace must be the absolute path of a folder: {opening.cwd}")
        await self._retry_shared_rows()
        if opening.parent is None:
            self.follow(opening.cwd, opening.id)
        chosen = self._unstarted.options(opening.id, opening.cwd) if opening.id else None
        is_new = opening.id is None or chosen is not None
        scope = self._ctx.scope.child()
        ctx = scope.owner
        try:
            session, tree = (
                self._begin(ctx, opening, chosen or {}) if is_new else self._restore(ctx, opening)
            )
            if opening.parent is None:
                self._keep_the_place_noted(ctx, Path(session.header.cwd))
            ctx.provide(Opening, opening)
            ctx.provide(Session, session)
            ctx.provide(Options, Options(ctx, session))
            attach(ctx)
            ctx.wrap(PreStep)(partial(_with_required_rows, scope))
            await scope.load(_rows_of(session, tree))
            await ctx.run(Preparing(opening=True), checkpoint)
            scope.check_required()
            await ctx.run(Opened(new=is_new), checkpoint)
            if is_new and opening.parent is None and (opening.keeps_its_id or opening.id):
                self._unstarted.keep(ctx, session)
        except BaseException:
            await scope.close()
            raise
        return scope

    def follow(self, cwd: Path, id: str | None = None) -> None:
        if id is not None or self._places.origin_of(cwd.resolve()):
            from dsh_plugins.sessions.host import moving

            moving.follow(self._ctx, cwd, id)

    def read(self, id: str) -> tuple[Header, list[Record]]:
        header, lines = self._ctx[Store].read(id)
        self._learn_events(Opening(Path(header.cwd)), _logged_presets(lines))
        return header, list(from_lines(id, lines))

    async def fork(self, id: str, turns: int | None = None, worktree: str = "") -> str:
        from dsh_plugins.sessions.host import forking

        original, records = self.read(id)
        header = replace(
            _new_header(original.cwd, forked_from=id), directories=original.directories
        )
        await forking.fork(self._ctx[Store], header, records, turns, worktree)
        return header.id

    def delete(self, id: str) -> None:
        store, header, children = self._ctx[Store], None, set()
        self._unstarted.forget(id)
        with suppress(StoreError):  # a damaged log can be deleted too
            header = store.summary(id).header
            lines = store.read(id)[1]
            children = {n["data"]["session"] for n in lines if n["type"] == SubagentChanged.type}
        store.delete(id)
        if header:
            self._ctx.emit(Deleted(header))
        for child in children:
            with suppress(NoSuchSession):
                if store.summary(child).header.parent == id:  # a fork names its parent's too
                    self.delete(child)

    def tree(self, scope: Scope, preset: str | None = None) -> Tree:
        return self._tree(scope[Opening], preset or scope[Options].get("preset"))

    async def reload(self, scope: Scope, *, keep_mounted: bool = True) -> None:
        rows = _rows_of(scope[Session], self.tree(scope))
        ids, done = {row.id for row in rows}, anyio.Event()
        others = (mount.row for id, mount in scope.mounts.items() if id not in ids)
        rows += [row for row in others if keep_mounted and not isinstance(row.use, str)]

        async def load() -> None:
            try:
                await scope.loaded()
                if scope.mounts:  # it has none if it was closed meanwhile
                    await scope.load(rows)
                    scope.owner.emit(OptionsChanged())
            finally:
                done.set()

        # Not in the caller's task, which may belong to a plugin that has to stop.
        self._ctx.spawn(load)
        await done.wait()

    def _keep_the_place_noted(self, ctx: Context, cwd: Path) -> None:
        """Note the folder after each turn, and before the first, which a kill may cut short."""
        note_once = cache(partial(self._places.note, cwd))

        async def note_after_the_answer() -> None:
            try:
                await anyio.sleep(NOTE_AFTER_SECONDS)
            finally:
                self._places.note(cwd)

        ctx.on(PromptAccepted)(lambda _: note_once())
        ctx.on(TurnEnded)(lambda _: ctx.spawn(note_after_the_answer))

    async def _retry_shared_rows(self) -> None:
        """A row of the process that failed may have been fixed since."""
        process = self._ctx.scope
        if failed := {id for id, mount in process.mounts.items() if mount.state == "failed"}:
            now = {row.id: row for row in self._ctx[Config].resolve().rows_in("process")}
            rows = (now.get(id) if id in failed else m.row for id, m in process.mounts.items())
            await process.load([row for row in rows if row])

    def _begin(
        self, ctx: Context, opening: Opening, chosen: dict[str, str]
    ) -> tuple[Session, Tree]:
        header = _new_header(str(opening.cwd.resolve()), opening.parent)
        directories = tuple(map(str, opening.directories))
        header = replace(header, id=opening.id or header.id, directories=directories)
        session = Session(ctx, self._ctx[Store], header, opening.cwd)
        ctx.effect(session.close)
        tree = self._tree(opening, chosen.get("preset"))
        session.append(OptionSet("preset", tree.preset, automatic=tree.preset_is_default))
        for id in chosen.keys() - {"preset"}:
            session.append(OptionSet(id, chosen[id]))
        return session, tree

    def _restore(self, ctx: Context, opening: Opening) -> tuple[Session, Tree]:
        header, lines, journal = self._ctx[Store].claim(opening.id or "")
        ctx.effect(journal.close)
        header.check_folder(opening.cwd)
        if opening.parent not in (None, header.parent):  # an earlier release's fork has no copy
            raise Failure("That subagent belongs to the thread that was forked. Start a new one.")
        presets = _logged_presets(lines)
        tree = self._tree(opening, presets[-1])
        self._learn_events(opening, presets)
        session = Session(ctx, self._ctx[Store], header, opening.cwd)
        session.restore(journal, from_lines(header.id, lines), next_seq=len(lines))
        session.set_aside(line for line in lines if line["type"] not in EVENT_TYPES)
        session.end_turn(TurnEnded("interrupted"))
        return session, tree

    def _learn_events(self, opening: Opening, presets: list[str | None]) -> None:
        """Importing a plugin is what makes its events known. Mounting reports those that fail."""
        for preset in dict.fromkeys(presets):
            with suppress(ConfigError):  # a log can be read without its presets
                _import_plugins(self._tree(opening, preset))

    def _tree(self, opening: Opening, preset: str | None) -> Tree:
        workspace = self._ctx.get(WorkspaceConfig)
        layers = workspace.layers(opening.cwd) if workspace else []
        return self._ctx[Config].resolve(preset, layers, opening.layers)


def _rows_of(session: Session, tree: Tree) -> list[Row]:
    return [row for row in tree.rows_in("session") if row.in_subagents or not session.is_subagent]


async def _with_required_rows(scope: Scope, _: PreStep, step: Next[object]) -> object:
    """A reload or another preset may have broken one. Commands still run, so it can be fixed."""
    scope.check_required()
    return await step()


def _new_header(cwd: str, parent: str | None = None, forked_from: str | None = None) -> Header:
    now = time.time_ns() // 1_000_000
    return Header(FORMAT, os.urandom(8).hex(), cwd, now, parent, forked_from)


def _import_plugins(tree: Tree) -> None:
    for row in tree.rows_in("session"):
        if row.enabled:
            with suppress(ConfigError):
                Plugin.load(row)


def _logged_presets(lines: list[Json]) -> list[str | None]:
    """The presets that the session has had. `[None]` stands for the configured one."""
    chosen = (line["data"] for line in lines if line.get("type") == OptionSet.type)
    return [option["value"] for option in chosen if option["id"] == "preset"] or [None]


def apply(ctx: Context) -> None:
    ctx.provide(Sessions, Host(ctx))
