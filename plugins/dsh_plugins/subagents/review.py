"""`/review`: a fresh, read-only subagent gets the request and the diff, not the conversation."""

import re

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate, Subagents
from dsh_acp.seams.tools import Call, Intent, Tools

needs = (Changes, Commands, Session, Subagents, Tools)

TOOLS = ("read", "glob", "grep", "lsp", "bash", "run_code")
NOTHING = "No findings."
TASK = f"""\
Read the code around each change. Look for faults that a user would meet: wrong results, lost \
data, security holes, unhandled input, missing tests, and what was asked for but is not done. List \
them worst first, each with its path:line, the input that shows it, and a fix. Leave out matters \
of taste. If you find nothing, answer "{NOTHING}\""""
UNCOMMITTED = "the uncommitted changes, with untracked files, or if there are none the last commit"


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="branch, commit or file")
    async def review(subject: str) -> str:
        """Have a fresh subagent review this thread's changes, or what you name"""
        call, findings = Call(new_call_id(), "/review", {}, by_user=True), list[str]()
        prompt = f"{await _brief(ctx, subject)}\n\n{TASK}"
        task = Delegate(call.id, "Review", prompt, read_only=True)
        task.may_use, task.objection = TOOLS.__contains__, _objection

        async def run() -> str:
            findings.append(await ctx[Subagents].run(task))
            return "Done."

        result = await ctx[Tools].perform(call, "other", Intent("Subagent: Review", run))
        if not findings:
            raise Failure(f"The review did not finish. {result.text}")
        text = f"The user had another agent review the work, and saw its answer:\n\n{findings[0]}"
        ctx[Session].append(Reminder("review", text))
        return findings[0]


async def _brief(ctx: Context, subject: str) -> str:
    from dsh_acp.lib import own_work

    work = await ctx[Changes].work()
    if not work:
        return f"Review {subject or UNCOMMITTED}."
    patch = await run_sync(own_work.patch, work, ctx[Changes].content)
    return (
        f"The user asked another agent for this:\n{own_work.requests_in(ctx[Session].records)}\n\n"
        f"It made this change:\n{patch}\n\nReview {subject or 'that change'}."
    )


def _objection(answer: str) -> str | None:
    if re.search(r"\S:\d+", answer) or NOTHING.lower().rstrip(".") in answer.lower():
        return None
    return f'Answer again, with a path:line for each finding, or with "{NOTHING}"'
