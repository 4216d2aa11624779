"""Logs the commit and the uncommitted files that a thread begins with, for a later rerun.

Git is asked while the model thinks. The first call waits for the answer, so nothing has changed.
"""

import anyio

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib import git
from dsh_acp.seams.agent import TurnStopping
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.events import PromptAccepted, Replied
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import PreExecute
from dsh_acp.seams.worktrees import WorkspaceNoted

needs = (Boundary, Changes, Processes, Session)
wants = (Target,)

END_SECONDS = 1


class Noter:
    def __init__(self, ctx: Context) -> None:
        self._ctx, self._session = ctx, ctx[Session]
        self._asked: anyio.Event | None = None
        self._found: WorkspaceNoted | None = None

    def begin(self, _: PromptAccepted) -> None:
        is_new = not (self._session.last(WorkspaceNoted) or self._session.last(Replied))
        if is_new and not self._asked and git.checkout_of(self._session.cwd):
            self._asked = anyio.Event()
            self._ctx.spawn(self._ask_git, self._asked)

    async def _ask_git(self, asked: anyio.Event) -> None:
        from dsh_plugins.changes.worktrees.uncommitted import noted

        try:
            self._found = await noted(self._ctx)
        except (Failure, OSError):
            self._found = None  # a rerun will say that the start is not known
        finally:
            asked.set()

    async def log(self, point: PreExecute | TurnStopping, next: Next[object]) -> object:
        if asked := self._asked:
            # A slow git must not hold up an answer. The note then waits for a later call.
            with anyio.move_on_after(END_SECONDS if isinstance(point, TurnStopping) else None):
                await asked.wait()
                found, self._found, self._asked = self._found, None, None
                if found:
                    self._session.append(found)
        return await next()


def apply(ctx: Context) -> None:
    if not ctx.get(Target):
        noter = Noter(ctx)
        ctx.on(PromptAccepted)(noter.begin)
        ctx.wrap(PreExecute, at="outer")(noter.log)
        ctx.wrap(TurnStopping)(noter.log)
