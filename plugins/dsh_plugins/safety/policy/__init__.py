"""Decides whether a call runs, asks or is refused, from its intent and the mode.

This row comes before any other that wraps `PreExecute`, so it has the last word. Later middleware,
such as a hook, can tighten any verdict, and can answer an ordinary question for the user.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.config import Home
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Execute, MayWrite, PreExecute, Result, Verdict
from dsh_plugins.safety.policy.grants import Grants
from dsh_plugins.safety.policy.rules import Firm, Permissions

if TYPE_CHECKING:
    from dsh_plugins.safety.policy.judge import Judge

needs = (Boundary, Files, Home, Options, Processes, Session)
wants = (Commands,)


class Settings(Table, frozen=True):
    permissions: Permissions = Permissions()


def apply(ctx: Context, settings: Settings) -> None:
    grants = Grants(ctx)

    @cache
    def judge() -> "Judge":
        made: Judge = import_module(".judge", __name__).Judge(ctx, settings.permissions, grants)
        return made

    @ctx.wrap(PreExecute)
    async def decide(point: PreExecute, next: Next[Verdict]) -> Verdict:
        ours = await judge().verdict(point.intent)
        if ours.decision == "deny":
            return ours
        theirs = await next()
        if theirs.decision == "deny":
            return theirs
        if isinstance(ours, Firm):
            return ours
        if theirs.decision == "ask" and theirs.reason:
            return Verdict("ask", f"{theirs.reason}\n\n{ours.reason}".strip())
        return theirs if theirs.decision == "allow" else ours

    @ctx.wrap(Execute)
    async def refuse_at_the_last_moment(point: Execute, next: Next[Result]) -> Result:
        # The mode may have changed while the question was open, and middleware of the whole
        # process wraps `decide`.
        refusal = await judge().refusal(point.intent)
        return Result.of(refusal, failed=True) if refusal else await next()

    @ctx.wrap(MayWrite)
    async def may_write(point: MayWrite, next: Next[bool]) -> bool:
        return not await judge().only_reads(point.command) and await next()

    async def permissions(argument: str) -> str:
        """List or revoke what you have always allowed"""
        held = grants.held()
        match argument.lower().split():
            case []:
                pass
            case ["revoke", "all"]:
                grants.revoke(held)
            case ["revoke", number] if number in map(str, range(1, len(held) + 1)):
                grants.revoke([held[int(number) - 1]])
            case _:
                raise Failure("Type /permissions, then /permissions revoke with a number or `all`.")
        listed = "\n".join(f"{n}. {p.scope(code)}" for n, p in enumerate(grants.held(), start=1))
        return "\n\n".join(
            [
                f"Always allowed:\n\n{listed}" if listed else "Nothing is always allowed.",
                *settings.permissions.describe(),
            ]
        )

    if commands := ctx.get(Commands):
        commands.add(ctx, hint="revoke NUMBER, or revoke all")(permissions)
