"""`/worktree`: moves a thread to a worktree of its own, and brings its work back.

A move changes who provides `Worktree`. The boundary wants that service, so it restarts, and with it
every plugin that works on the workspace.
"""

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.events import Notice
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.status import Status
from dsh_acp.seams.worktrees import Worktree, WorktreeEntered, Worktrees

needs = (Commands, Session, Worktrees)
provides = (Worktree,)


class Place:
    """Where the session works."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._stay = ctx, ctx.branch()
        self.worktree: Worktree | None = None
        ctx.effect(self._stay.close)

    def named(self, name: str) -> Worktree | None:
        return next((each for each in self._ctx[Worktrees].all() if each.name == name), None)

    def enter(self, worktree: Worktree) -> None:
        self._ctx[Worktrees].enter(self._stay, worktree)
        self.worktree = worktree

    async def move(self, worktree: Worktree | None) -> None:
        await self._stay.close()
        self.worktree = None
        try:
            if worktree:
                self.enter(worktree)
        finally:
            self._ctx[Session].append(WorktreeEntered(self.worktree.name if self.worktree else ""))
            scope = self._ctx.scope
            await scope.load([mount.row for mount in scope.mounts.values()])


def apply(ctx: Context) -> None:
    session, place = ctx[Session], Place(ctx)
    last = session.last(WorktreeEntered)
    if last and last.name and (found := place.named(last.name)):
        place.enter(found)

    @ctx.wrap(Opened)
    async def tell_if_it_is_gone(_: Opened, next: Next[None]) -> None:
        await next()
        if last and last.name and not place.worktree:
            session.append(WorktreeEntered(""))
            text = f"The worktree {code(last.name)} is gone, so this thread works in the workspace."
            session.append(Notice(text, "warning"))

    @ctx.on(Status)
    def tell_where(_: Status) -> dict[str, str]:
        return {"Worktree": code(place.worktree.name)} if place.worktree else {}

    async def worktree(text: str) -> str:
        from dsh_plugins.changes.moving.command import WorktreeCommand

        return await WorktreeCommand(ctx, place).run(text)

    about, hint = "Move this thread to a git worktree", "a name; merge, leave, list or remove NAME"
    ctx[Commands].register(ctx, SlashCommand("worktree", about, worktree, hint, when_idle=True))
