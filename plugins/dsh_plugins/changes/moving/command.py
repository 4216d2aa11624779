"""What `/worktree` does with each of its arguments."""

import os
from pathlib import Path

from anyio import CancelScope
from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git
from dsh_acp.lib.mode import MODE
from dsh_acp.lib.naming import named
from dsh_acp.lib.own_work import places
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.jobs import JobEnded, JobStarted
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Worktree, Worktrees
from dsh_plugins.changes.moving import Place
from dsh_plugins.changes.moving.merge import merge

USAGE = "Write `/worktree`, with a name or with `merge`, `leave`, `list` or `remove NAME`."
WAYS_BACK = "`/worktree merge` brings its work back, and `/worktree leave` leaves it there."


class WorktreeCommand:
    def __init__(self, ctx: Context, place: Place) -> None:
        self._ctx, self._place = ctx, place
        self._session, self._worktrees = ctx[Session], ctx[Worktrees]

    async def run(self, text: str) -> str:
        words = text.split()
        match [word.lower() for word in words[:1]] + words[1:]:
            case ["list"]:
                return await self._list()
            case ["merge"]:
                return await self._merge(self._present())
            case ["leave"]:
                worktree = self._present()
                await self._move(None)
                return f"This thread is back in the workspace. {await self._tidy(worktree)}"
            case ["remove", name]:
                return await self._remove(name)
            case ["remove"] | [_, _, *_]:
                raise Failure(USAGE)
        return await self._enter(text)

    async def _enter(self, name: str) -> str:
        if here := self._place.worktree:
            raise Failure(f"This thread works in {code(str(here.workspace))}. {WAYS_BACK}")
        self._check_for_jobs()
        name = name or f"thread-{os.urandom(3).hex()}"
        worktree = self._place.named(name) or await self._worktrees.make(name, on_branch=True)
        await self._move(worktree)
        branch = f", on the branch {code(worktree.branch)}" if worktree.branch else ""
        said = f"This thread now works in {code(str(worktree.workspace))}{branch}. {WAYS_BACK}"
        return "\n\n".join([said, *worktree.doubts])

    async def _merge(self, worktree: Worktree) -> str:
        if (mode := self._ctx.scope[Options].get(MODE)) in READ_ONLY_MODES:
            raise Failure(f"Nothing may change in {mode} mode. Choose another, and then merge.")
        self._check_for_jobs()
        is_whole = False
        await self._place.move(None)  # so that the workspace's own rules judge the writes
        try:
            merged, conflicts = await merge(self._ctx, worktree)
            is_whole = not conflicts
        finally:
            if not is_whole:
                with CancelScope(shield=True):
                    await self._place.move(worktree)
        said = f"Merged {named(merged)}." if merged else "No file was merged."
        if conflicts:
            said += (
                f" Left alone, because the workspace has other changes there: {places(conflicts)}. "
                "The thread stays in its worktree. Make both sides the same, or take yours back "
                "with `/undo PATH:LINE`, and merge again."
            )
            self._session.append(Reminder("worktree", f"The user merged your worktree. {said}"))
            return said
        self._tell_the_model()
        return f"{said} This thread is back in the workspace. {await self._tidy(worktree)}"

    async def _list(self) -> str:
        lines = []
        for each in self._worktrees.all():
            here = " (this thread's)" if each == self._place.worktree else ""
            held = await self._unmerged(each) or "nothing unmerged"
            lines.append(f"- {code(each.name)}{here}, in {code(each.top)}, holds {held}.")
        return "\n".join(lines) or "This workspace has no worktree. `/worktree` makes one."

    async def _remove(self, name: str) -> str:
        if (worktree := self._place.named(name)) is None:
            raise Failure(f"There is no worktree {code(name)}. `/worktree list` names them.")
        if worktree == self._place.worktree:
            raise Failure(f"This thread works in it. {WAYS_BACK}")
        return await self._tidy(worktree)

    async def _tidy(self, worktree: Worktree) -> str:
        """Remove a worktree, unless something would be lost with it."""
        if held := await self._unmerged(worktree):
            return (
                f"The worktree is kept in {code(worktree.top)}, because it holds {held}. "
                f"`/worktree {worktree.name}` goes there."
            )
        try:
            await self._worktrees.remove(worktree)
        except Failure as failure:
            return f"The worktree is kept. {failure}"
        asking = ("rev-parse", "--quiet", "--verify", f"refs/heads/{worktree.branch}")
        if (await run_sync(git.run, Path(worktree.original), *asking)).returncode:
            return "The worktree is removed."
        return f"The worktree is removed. Its commits stay on the branch {code(worktree.branch)}."

    async def _unmerged(self, worktree: Worktree) -> str:
        contents = await self._worktrees.contents(worktree)
        return ", ".join(filter(None, [named(contents.files), *contents.rest]))

    def _present(self) -> Worktree:
        if self._place.worktree is None:
            raise Failure("This thread is in no worktree. `/worktree NAME` moves it to one.")
        return self._place.worktree

    async def _move(self, worktree: Worktree | None) -> None:
        self._check_for_jobs()
        await self._place.move(worktree)
        self._tell_the_model()

    def _tell_the_model(self) -> None:
        where = "a copy of the workspace" if self._place.worktree else "the original workspace"
        text = f"The user moved you to {where}, {self._session.cwd}. Work only there from now on."
        self._session.append(Reminder("worktree", text))

    def _check_for_jobs(self) -> None:
        ended = {job.id for job in self._session.all(JobEnded)}
        if any(job.id not in ended for job in self._session.all(JobStarted)):
            raise Failure("A move would end this thread's background jobs. Stop them with `/jobs`.")
