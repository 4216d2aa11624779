"""The ways into and out of plan mode. The policy and the sandbox are what enforce it."""

from dsh_acp.kernel import Context
from dsh_acp.lib.asking import card_of, reason_given
from dsh_acp.lib.mode import MODE
from dsh_acp.seams.commands import Commands, Expansion
from dsh_acp.seams.events import Pinned
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, ToolError, Tools
from dsh_acp.seams.user import Answer, ReasonAwaited, User

needs = (Session, Tools, Options, User)
wants = (Commands,)

ANSWERS = (
    Answer("allow_once", "Go ahead, and ask before changes", "allow_once"),
    Answer("allow_always", "Go ahead in auto mode", "allow_always"),
    Answer("reject_once", "Keep planning", "reject_once"),
)
MODES = {"allow_once": "ask", "allow_always": "auto"}


def apply(ctx: Context) -> None:
    session, options = ctx[Session], ctx[Options]

    @ctx[Tools].add(ctx, kind="switch_mode")
    async def exit_plan_mode(call: Call, plan: str) -> Intent:
        """In plan mode, show the user your plan, in Markdown, and ask to carry it out."""
        if options.get(MODE) != "plan":
            raise ToolError("The session is not in plan mode.")

        async def ask() -> str:
            card = card_of(ctx, call.id)
            answer = await ctx[User].choose(card, ANSWERS)
            if answer is None:
                return "The user did not accept the plan. Ask what should change."
            if (mode := MODES.get(answer)) is None:
                if comments := await reason_given(ctx, card, "What should change in the plan?"):
                    return f"The user wants to keep planning, and said:\n{comments}"
                session.append(ReasonAwaited())
                return "The user wants to keep planning. Their next message says what to change."
            session.append(Pinned(call.id, f"The user accepted this plan:\n{plan}"))
            await options.set(MODE, mode)
            return f"The user accepted the plan. Carry it out, in {mode} mode."

        return Intent("Carry out this plan?", ask, detail=plan, alone=True)

    if commands := ctx.get(Commands):

        @commands.add(ctx, hint="what to plan")
        async def plan(text: str) -> str | Expansion:
            """Plan before changing anything"""
            await options.set(MODE, "plan")
            return (
                Expansion(text) if text else "Plan mode: nothing changes until you accept a plan."
            )
