"""`/commit`: show the commit and its message, ask, and then run git as a command of the session."""

import os
import shlex

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import own_work
from dsh_acp.lib.asking import confirm
from dsh_acp.lib.mode import is_read_only, mode_of
from dsh_acp.lib.naming import named
from dsh_acp.lib.output import Output
from dsh_acp.lib.wording import shortened
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.events import Answered, Reminder
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Result, Tools
from dsh_plugins.changes.commit import repository
from dsh_plugins.changes.commit.drafting import draft
from dsh_plugins.changes.commit.plan import Plan, plan_commit, still_holds

MAX_STYLE_CHARACTERS = 4000
MAX_SUBJECT_CHARACTERS = 72
UNTOUCHED = "Your files and what you had staged are as they were."


async def commit(ctx: Context, message: str) -> str:
    session, content = ctx[Session], ctx[Changes].content
    if is_read_only(ctx):
        raise Failure(f"Nothing may change in {mode_of(ctx)} mode. Choose another, then commit.")
    plan = await plan_commit(ctx)
    if plan.repository.is_merging:
        raise Failure("Git is in the middle of a merge or the like. Finish that first.")
    if not plan.files:
        return " ".join(["This thread has nothing to commit.", *_left_out(plan)])
    patch = await run_sync(own_work.patch, plan.shown, content)
    files = await run_sync(own_work.file_list, plan.shown, content)
    message = _unquoted(message) or await _drafted(ctx, plan, f"{files}\n\n{patch}")
    session.append(Answered("\n\n".join([files, patch, block(message), *_left_out(plan)])))
    subject = shortened(message.partition("\n")[0], MAX_SUBJECT_CHARACTERS)
    where = code(plan.repository.branch) if plan.repository.branch else "the detached HEAD"
    if not await confirm(
        ctx, "/commit", f"Commit this to {where}?", code(subject), "Commit", "Cancel"
    ):
        return "Nothing was committed. For another message, write `/commit MESSAGE`."
    if not await still_holds(ctx, plan):  # the question took time
        raise Failure("Nothing was committed: HEAD or the index changed meanwhile. Try again.")
    return await _run_git(ctx, plan, message, subject)


async def _run_git(ctx: Context, plan: Plan, message: str, subject: str) -> str:
    session, by_hooks = ctx[Session], list[str]()
    call = Call(new_call_id(), "/commit", {}, by_user=True)

    async def run() -> Result:
        done = await repository.commit(ctx, plan.repository, message, plan.files, plan.staged)
        printed, _, paths = done.stdout.partition(b"\0")
        by_hooks.extend(os.fsdecode(paths).split("\0")[:-1])
        with Output(session, call.id) as output:
            await output.feed(printed)
            return Result.of(output.finish(), failed=bool(done.status), exit_code=done.status)

    line = shlex.join(["git", "commit", "-m", subject])
    intent = Intent(line, run, command=Command(line, session.cwd, is_fresh=True))
    result = await ctx[Tools].perform(call, "execute", intent)
    head = (await repository.current(ctx)).head
    if head == plan.repository.head:
        said = block(result.text)
        session.append(Reminder("commit", f"The user tried to commit your work. Git said:\n{said}"))
        raise Failure(f"Nothing was committed. {UNTOUCHED}\n\n{said}")
    parts = [f"Committed {code(head[:7])}: {code(subject)}."]
    session.append(Reminder("commit", f"The user has committed your work so far. {parts[0]}"))
    if result.failed:
        parts.append(f"The index was not brought up to date: {code(result.text[-300:])}")
    elif by_hooks:
        parts.append(f"A hook changed what went into it: {named(by_hooks)}. See `git show`.")
    return " ".join([*parts, *_left_out(plan)])


async def _drafted(ctx: Context, plan: Plan, changes: str) -> str:
    recent = plan.repository.recent_messages[:MAX_STYLE_CHARACTERS]
    prompts = dict.fromkeys(prompt for each in plan.shown for prompt in each.prompts if prompt)
    asked = "\n\n".join(block(prompt[: own_work.MAX_PROMPT_CHARACTERS]) for prompt in prompts)
    return await draft(
        ctx,
        recent and f"The repository's latest commit messages:\n{block(recent)}",
        asked and f"What the user asked for:\n{asked}",
        f"The change:\n{changes}",
        "Write this change's commit message, in the language, form and length of the latest ones.",
    )


def _unquoted(message: str) -> str:
    """People type `/commit -m "Fix it"` from habit."""
    message = message.removeprefix("-m ").strip()
    quote = message[:1]
    is_quoted = quote in ("'", '"') and message.count(quote) == 2 and message.endswith(quote)
    return message[1:-1].strip() if is_quoted else message


def _left_out(plan: Plan) -> list[str]:
    reasons = {
        "they cannot be parted from others' changes": own_work.places(plan.tangled),
        "git ignores them": named(plan.ignored),
        "they are not in this repository": named(plan.elsewhere),
        "they changed while a command ran, perhaps not by it": named(plan.uncertain),
    }
    return [f"Left out, because {reason}: {names}." for reason, names in reasons.items() if names]
