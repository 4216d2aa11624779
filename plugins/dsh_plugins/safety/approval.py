"""Asks the user about a call. Anything but a clear yes is a no."""

from copy import copy

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.asking import reason_given
from dsh_acp.seams.agent import PreStep
from dsh_acp.seams.events import PromptAccepted, StopReason, TurnStarted, UserAnswered
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Approve, AskUser, Verdict
from dsh_acp.seams.user import Answer, ReasonAwaited, Unanswered, User

needs = (Session, User)

SAY_WHY = Answer("reject_with_reason", "Reject and say why", "reject_once")
REFUSED = "The user did not allow this."


def apply(ctx: Context) -> None:
    said: dict[str, Verdict] = {}  # the user's own answers, by the id of the call
    awaits_reason = False

    def note(event: object) -> None:
        nonlocal awaits_reason
        awaits_reason = isinstance(event, ReasonAwaited)

    for kind in (ReasonAwaited, PromptAccepted, TurnStarted):
        ctx.on(kind)(note)

    @ctx.wrap(PreStep)
    async def wait_for_the_reason(_: PreStep, next: Next[StopReason | None]) -> StopReason | None:
        return "end_turn" if awaits_reason else await next()

    @ctx.wrap(Approve, at="guard")
    async def guard(point: Approve, next: Next[Verdict]) -> Verdict:
        original, id = copy(point), point.card.id
        try:
            verdict = await next()
            if verdict.decision != "allow":
                return verdict
            if id not in said and original.verdict.needs_user:
                await ask(original)
            return said.get(id, verdict)
        finally:
            said.pop(id, None)

    @ctx.wrap(Approve, at="user")
    async def approve(point: Approve, _: Next[Verdict]) -> Verdict:
        if point.call.by_user and point.intent.command and not point.verdict.needs_user:
            return Verdict("allow")  # they typed it, or have just agreed to it
        asking = AskUser(point.card, point.verdict, point.call, point.intent)
        return await ctx.run(asking, lambda: ask(point))

    async def ask(point: Approve) -> Verdict:
        verdict = said[point.card.id] = await choose(point)
        return verdict

    async def choose(point: Approve) -> Verdict:
        grant, user = point.verdict.grant, ctx[User]
        is_the_models = not point.call.by_user
        if awaits_reason and is_the_models:
            return Verdict("deny", f"{REFUSED} They rejected an earlier call, and will say why.")
        answers = [
            Answer("allow_once", "Allow", "allow_once"),
            *([Answer("allow_always", grant.label, "allow_always")] if grant else []),
            Answer("reject_once", "Reject", "reject_once"),
            *([SAY_WHY] if is_the_models and user.names_options else []),
        ]
        try:
            answer = await user.choose(point.card, answers, point.verdict.reason)
        except Unanswered as error:
            return Verdict("deny", f"Not done, because approval could not be obtained: {error}")
        # An editor that has one button for each kind of answer has no room for a second Reject.
        says_why = answer == (SAY_WHY.id if user.names_options else "reject_once")
        logged = "reject_once" if says_why else answer or "dismissed"
        ctx[Session].append(UserAnswered(point.card.id, logged))
        if says_why and is_the_models:
            if reason := await reason_given(ctx, point.card, "What should happen instead?"):
                return Verdict("deny", f"{REFUSED} They said:\n{reason}")
            ctx[Session].append(ReasonAwaited())
            return Verdict("deny", f"{REFUSED} Their next message says why.")
        if answer == "allow_always" and grant:
            grant.remember()
        elif answer != "allow_once":
            return Verdict("deny", f"{REFUSED} Do not try another way to do it.")
        return Verdict("allow")
