"""Moves a session to its target, all but what the agent itself keeps on this machine."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from anyio.abc import Process
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.mode import is_read_only, on_read_only
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.events import ToolCalled, ToolFinished
from dsh_acp.seams.files import Entry, Files
from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Approve, Verdict
from dsh_acp.seams.trust import Trust
from dsh_plugins.remote.targets import Settings
from dsh_plugins.remote.targets.files import RemoteFiles
from dsh_plugins.remote.targets.opening import open_target

E2B_FOLDER = "/home/user/workspace"


class MovedFiles(Files):
    """Saved output and the user's own skills stay here, and the rest is on the target.

    A `read` call is checked with `resolve` and then carried out with `read`. To make that one
    round trip, the content comes with the first answer, and is kept for that call alone.
    """

    def __init__(self, ctx: Context, there: Files) -> None:
        self._here, self._there = ctx[Files], there
        self._boundary, self._session = ctx[Boundary], ctx[Session]
        self._announced: dict[str, Path] = {}
        self._fetched: dict[Path, tuple[Path, bytes | OSError]] = {}

    def announce(self, card: ToolCalled) -> None:
        if card.kind == "read" and len(card.locations) == 1:
            self._announced[card.id] = self._session.path(card.locations[0].path)

    def withdraw(self, call_id: str) -> None:
        if path := self._announced.pop(call_id, None):
            self._fetched.pop(path, None)

    async def resolve(self, path: Path) -> Path:
        files = self._at(path)
        if not isinstance(files, RemoteFiles) or path not in self._announced.values():
            return await files.resolve(path)
        fetched = self._fetched.get(path) or await files.fetch(path)
        if path in self._announced.values():
            self._fetched[path] = fetched
        return fetched[0]

    async def read(self, path: Path) -> bytes:
        _, content = self._fetched.pop(path, (path, None))
        self._announced = {id: other for id, other in self._announced.items() if other != path}
        if isinstance(content, OSError):
            raise content
        return await self._at(path).read(path) if content is None else content

    async def resolve_all(self, paths: Sequence[Path]) -> list[Path]:
        far = [path for path in paths if self._at(path) is self._there]
        real = dict(zip(far, await self._there.resolve_all(far), strict=True))
        return [real.get(path) or await self._here.resolve(path) for path in paths]

    async def write(self, path: Path, data: bytes) -> None:
        await self._at(path).write(path, data)

    async def stat(self, path: Path) -> Entry | None:
        return await self._at(path).stat(path)

    async def names(self, folder: Path) -> list[str]:
        return await self._at(folder).names(folder)

    async def remove(self, path: Path) -> None:
        await self._at(path).remove(path)

    async def link(self, path: Path, target: str) -> None:
        await self._at(path).link(path, target)

    async def chmod(self, path: Path, mode: int) -> None:
        await self._at(path).chmod(path, mode)

    def _at(self, path: Path) -> Files:
        return self._here if self._boundary.is_agents_own(path) else self._there


class MovedProcesses(Processes):
    def __init__(self, ctx: Context, there: Processes) -> None:
        self._here, self._there, self._session = ctx[Processes], there, ctx[Session]
        self._ctx = ctx
        self._at_work: set[Process] = set()
        on_read_only(ctx, self._end_those_at_work)

    def spawn(self, launch: Launch) -> AbstractAsyncContextManager[Process]:
        if launch.reach == "host":
            return self._here.spawn(structs.replace(launch, cwd=self._session.local(launch.cwd)))
        return self._spawn_there(launch)

    async def confinement(self) -> Confinement:
        return await self._there.confinement()

    @asynccontextmanager
    async def _spawn_there(self, launch: Launch) -> AsyncIterator[Process]:
        may_write = not is_read_only(self._ctx)
        async with self._there.spawn(launch) as process:
            if launch.reach != "unsandboxed" and may_write:
                self._at_work.add(process)
            try:
                yield process
            finally:
                self._at_work.discard(process)

    def _end_those_at_work(self) -> None:
        """Kill the programs that may write, as the sandbox does when the mode becomes read-only."""
        while self._at_work:
            self._at_work.pop().kill()


class MovedTrust:
    """Trust for a workspace on a target, which follows the trust in the editor's folder."""

    def __init__(self, trust: Trust, session: Session) -> None:
        self._trust, self._session = trust, session

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trust, name)

    def trusts(self, cwd: Path) -> bool:
        return self._trust.trusts(self._session.local(cwd))


def move(ctx: Context, settings: Settings) -> None:
    # A subagent is given its target and its folder by its parent.
    session, target = ctx[Session], ctx.get(Target) or _arrive(ctx, settings)
    files = MovedFiles(ctx, target.files)
    ctx.provide(Files, files)
    ctx.provide(Processes, MovedProcesses(ctx, target.processes))
    ctx.provide(Target, target)
    if trust := ctx.get(Trust):
        ctx.provide(Trust, MovedTrust(trust, session))
    ctx.on(ToolCalled)(files.announce)
    ctx.on(ToolFinished)(lambda result: files.withdraw(result.id))

    @ctx.wrap(Approve)
    async def read_afresh(point: Approve, next: Next[Verdict]) -> Verdict:
        files.withdraw(point.card.id)
        return await next()

    @ctx.wrap(Checkup)
    async def check(_: Checkup, next: Next[list[Finding]]) -> list[Finding]:
        try:
            await files.names(session.cwd)
        except OSError as error:
            fix = f"Check [targets.{target.name}], and that it needs no password."
            # The other checks would blame git and ripgrep, which they run there.
            return [Finding("target", str(error), fix, fatal=True)]
        return [Finding("target", f"{target.name}:{session.cwd}"), *await next()]

    async def whereabouts() -> str:
        text = f"Files and commands are on another machine, `{target.name}`."
        if session.local_cwd != session.cwd:
            text += f" What the user calls {session.local_cwd} is {session.cwd} there."
        return text

    ctx[Prompt].fact(ctx, "target", whereabouts)


def _arrive(ctx: Context, settings: Settings) -> Target:
    session, address = ctx[Session], settings.targets[settings.target]
    before = session.cwd
    session.cwd = Path(address.path or (E2B_FOLDER if address.e2b else before))
    ctx.effect(lambda: setattr(session, "cwd", before))
    if address.e2b:
        from dsh_plugins.remote.targets.workspace_sync import WorkspaceSync

        sync = WorkspaceSync(ctx, settings.target)
        return open_target(ctx, ctx[Processes], settings.target, address, sync.upload)
    return open_target(ctx, ctx[Processes], settings.target, address)
