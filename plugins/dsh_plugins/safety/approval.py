"""Asks the user about a call. Anything but a clear yes is a no."""

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.events import UserAnswered
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Approve, AskUser, Verdict
from dsh_acp.seams.user import Answer, Unanswered, User

needs = (Session, User)


def apply(ctx: Context) -> None:
    @ctx.wrap(Approve)
    async def approve(point: Approve, _: Next[Verdict]) -> Verdict:
        return await ctx.run(AskUser(point.card, point.verdict), lambda: ask(point))

    async def ask(point: Approve) -> Verdict:
        grant = point.verdict.grant
        answers = [
            Answer("allow_once", "Allow", "allow_once"),
            *([Answer("allow_always", grant.label, "allow_always")] if grant else []),
            Answer("reject_once", "Reject", "reject_once"),
        ]
        try:
            answer = await ctx[User].choose(point.card, answers, point.verdict.reason)
        except Unanswered as error:
            return Verdict("deny", f"Not done, because approval could not be obtained: {error}")
        ctx[Session].append(UserAnswered(point.card.id, answer or "dismissed"))
        if answer == "allow_always" and grant:
            grant.remember()
        elif answer != "allow_once":
            return Verdict("deny", "The user did not allow this. Do not try another way to do it.")
        return Verdict("allow")
