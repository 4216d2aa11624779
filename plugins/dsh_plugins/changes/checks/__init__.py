"""`/check`, and the `Checks` service behind it.

finding     which commands are the project's checks
running     one command through the usual pipeline, and how it ended
tests       which tests the session added, changed, deleted or skipped
selecting   the command that runs only some tests of one file
proving     those tests in copies of the workspace, with and without the change
service     all of that in order, and `words` for what the user reads
"""

from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context, Table
from dsh_acp.lib.lazy import Lazy
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.checks import Check, Checks
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.worktrees import Worktrees

needs = (Boundary, Commands, Files, Session, Tools)
wants = (Changes, Worktrees)
provides = (Checks,)


class Settings(Table, frozen=True):
    checks: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()
    """The commands that `/check` and `/goal` run."""


def apply(ctx: Context, settings: Settings) -> None:
    def load() -> Checks:
        from dsh_plugins.changes.checks.service import ProjectChecks

        return ProjectChecks(ctx, settings.checks)

    checks = Lazy(load)
    ctx.provide(Checks, checks)

    @ctx[Commands].add(ctx, hint="a command, or list")
    async def check(text: str) -> str | None:
        """Run the project's checks, and try new tests without the change"""
        if text.lower() == "list":
            from dsh_plugins.changes.checks.words import listing

            return listing(await checks.find(), is_configured=bool(settings.checks))
        checked = await checks.run([Check(text)] if text else await checks.find())
        if checked.results:  # so that "fix it" can be the next prompt
            report = f"The user ran /check.\n{checks.report(checked)}"
            ctx[Session].append(Reminder("check", report))
        return None
