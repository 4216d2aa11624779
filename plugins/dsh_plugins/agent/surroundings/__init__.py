"""Tells the model where and when it is working, which saves it the steps of finding out."""

from datetime import date

from dsh_acp.kernel import Context
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target

needs = (Boundary, Files, Processes, Prompt, Session)
wants = (Target,)

SURVEY = "survey"


def apply(ctx: Context) -> None:
    session = ctx[Session]

    async def surroundings() -> str:
        others = "".join(f" So is {folder}." for folder in ctx[Boundary].workspace[1:])
        return f"Today is {date.today()}. {session.cwd} is the workspace.{others}"

    async def survey() -> str | None:
        """Describe the project once, and again only if a compaction or a rewind has lost that."""
        told = next((r for r in reversed(session.all(Reminder)) if r.source == SURVEY), None)
        if told and session.transcript.has_told(told):
            return None
        from dsh_plugins.agent.surroundings.survey import take

        return await take(ctx)

    ctx[Prompt].fact(ctx, "surroundings", surroundings)
    ctx[Prompt].fact(ctx, SURVEY, survey)
