"""`/pr`: the model describes the work, and the log says what was checked. Nothing is pushed."""

from collections.abc import Callable, Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import own_work
from dsh_acp.lib.runs.evidence import placed_runs
from dsh_acp.seams.changes import Change, Changes, FilesChanged
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_plugins.changes.commit.drafting import draft

TASK = (
    "Write a pull request for this change. The first line is its title. After a blank line, say in "
    "Markdown what changes and why, briefly. Say nothing about tests or checks: those are added."
)
VERBS = {"succeeded": "passed", "failed": "failed"}
WHEN = {"now": "after the last change", "earlier": "before the last change"}


async def describe(ctx: Context, wishes: str) -> str:
    recorded, records = ctx[Changes], list(ctx[Session].records)
    if not (work := await recorded.work()):
        raise Failure("This thread has changed no file, so there is nothing to describe.")
    text = await draft(
        ctx,
        f"What the user asked for:\n{own_work.requests_in(records)}",
        f"The change:\n{await run_sync(own_work.file_list, work, recorded.content)}",
        await run_sync(own_work.patch, work, recorded.content),
        f"{TASK} {wishes}",
    )
    title, _, body = text.partition("\n")
    roots, is_local = [ctx[Session].cwd, ctx[Session].local_cwd], ctx.get(Target) is None
    checks = await run_sync(_checks, records, recorded.load, roots, is_local)
    description = f"{body.strip()}\n\n## Checks\n\n{checks}".strip()
    parts = [block(title.strip("# ")), block(description, "markdown"), "Nothing was pushed."]
    return "\n\n".join(parts)


def _checks(
    records: Sequence[Record],
    load: Callable[[str], list[Change]],
    roots: Sequence[Path],
    sees_commands: bool,
) -> str:
    """A list of the checks that the whole session ran, judged as the closing line judges them."""
    logged = ((r.seq, r.event) for r in records if isinstance(r.event, FilesChanged))
    changes = ((seq, each.call, change) for seq, each in logged for change in load(each.changes))
    history = [entry for entry in changes if entry[2].is_work and not entry[2].ignored]
    placed = placed_runs(records, history, roots, sees_commands) if history else []
    lines = (
        f"- {code(each.run.command)} {VERBS.get(each.run.outcome, 'gave no result')} "
        f"{WHEN.get(each.when, 'perhaps before the last change')}."
        for each in placed
        if each.run.check
    )
    return "\n".join(lines) or "No test or check was run."
