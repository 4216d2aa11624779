"""`/fork`: a copy of this session, to go on with in another thread."""

import os

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git
from dsh_acp.lib.naming import named
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.target import Target
from dsh_acp.seams.turns import end_of_turn, turns_in
from dsh_acp.seams.worktrees import Worktree, Worktrees

needs = (Commands, Session, Sessions)
wants = (Changes, Target, Worktrees)


def apply(ctx: Context) -> None:
    session = ctx[Session]

    @ctx[Commands].add(ctx, hint="the last turn to keep")
    async def fork(text: str) -> str:
        """Copy this session, to try another way"""
        if text and not (text.isdecimal() and len(text) < 10):
            raise Failure("Write `/fork`, or `/fork N` to keep turns 1 to N. `/rewind` lists them.")
        if not (turns := turns_in(session.records)):
            raise Failure("There is no turn to fork yet.")
        number, worktree, notes = int(text) if text else None, None, []
        if number is not None:
            try:
                worktree = await _files_of_then(ctx, number, end_of_turn(turns, number))
            except NoWorktree as failure:
                notes.append(str(failure))
        if worktree:
            notes += [f"It works in {code(str(worktree.workspace))}.", *worktree.doubts]
        copy = await ctx[Sessions].fork(session.id, number, worktree.name if worktree else "")
        said = (
            f"Forked after turn {text or len(turns)}, as session `{copy}`. Open it from your "
            f"editor's history, or with `dsh-acp run --resume {copy}`. No file was changed."
        )
        return " ".join([said, *notes])


class NoWorktree(Failure):
    """The fork is made all the same."""


async def _files_of_then(ctx: Context, number: int, end: int) -> Worktree | None:
    """A worktree with the files as that turn left them, if they differ and the user wants one."""
    from dsh_acp.lib.asking import confirm

    recorded, worktrees = ctx.get(Changes), ctx.get(Worktrees)
    is_local = ctx.get(Target) is None
    if not (recorded and worktrees and is_local and git.checkout_of(ctx[Session].cwd)):
        return None
    if not (later := await recorded.work(end)):
        return None
    question = f"Give the fork the files as of turn {number}, in a worktree?"
    detail = f"Later turns changed {named(each.path for each in later)}."
    try:
        if await confirm(ctx, "/fork", question, detail, "In a worktree", "Share the workspace"):
            return await worktrees.make(f"fork-{os.urandom(3).hex()}", since=end, on_branch=True)
    except Failure as failure:
        raise NoWorktree(f"It shares this workspace. {failure}") from None
    return None
