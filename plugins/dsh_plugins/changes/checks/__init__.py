"""`/check`, and the `Checks` service behind it.

finding     which commands are the project's checks
running     one command through the usual pipeline, and how it ended
tests       which tests the session added, changed, deleted or skipped
selecting   the command that runs only some tests of one file
proving     those tests in copies of the workspace, with and without the change
service     all of that in order, and `words` for what the user reads
"""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.checks import Check, Checks
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.worktrees import Worktrees

if TYPE_CHECKING:
    from dsh_plugins.changes.checks.service import ProjectChecks

needs = (Boundary, Commands, Files, Session, Tools)
wants = (Changes, Worktrees)
provides = (Checks,)


class Settings(Table, frozen=True):
    checks: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()
    """The commands that `/check` and `/goal` run."""


class LoadedLater:
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._settings = ctx, settings

    @cached_property
    def _service(self) -> "ProjectChecks":
        from dsh_plugins.changes.checks.service import ProjectChecks

        return ProjectChecks(self._ctx, self._settings.checks)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service, name)


def apply(ctx: Context, settings: Settings) -> None:
    checks = LoadedLater(ctx, settings)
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
