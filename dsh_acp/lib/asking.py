"""Questions to the user that are no approval: whether to go on, and why they said no."""

from contextlib import suppress

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.events import Pinned, ToolCalled
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_acp.seams.user import Answer, Unanswered, User


async def confirm(
    ctx: Context, command: str, question: str, detail: str, yes: str, no: str
) -> bool:
    """Ask on a card of its own, for a slash command. Raises `Failure` if nobody can be asked."""
    call = Call(new_call_id(), command, {}, by_user=True)
    answers = [Answer("allow_once", yes, "allow_once"), Answer("reject_once", no, "reject_once")]

    async def ask() -> str:
        answer = await ctx.scope[User].choose(card_of(ctx, call.id), answers)
        return yes if answer == "allow_once" else no

    result = await ctx.scope[Tools].perform(call, "other", Intent(question, ask, detail=detail))
    if result.failed:
        raise Failure(f"`{command}` has to ask you first, and could not: {result.text}")
    return result.text.startswith(yes)


async def reason_given(ctx: Context, card: ToolCalled, question: str) -> str:
    """What the user types into a form. It is empty if they type nothing, or there are no forms."""
    schema = {"properties": {"reason": {"type": "string", "title": question}}}
    if ctx[User].has_forms:
        with suppress(Unanswered):
            filled = await ctx[User].fill(card, "The model reads your answer.", schema)
            if reason := str((filled.content or {}).get("reason") or "").strip():
                said = f"The user said no to “{card.title}”, and why:\n{reason}"
                ctx[Session].append(Pinned(card.id, said))
                return reason
    return ""


def card_of(ctx: Context, call_id: str) -> ToolCalled:
    return next(card for card in reversed(ctx.scope[Session].all(ToolCalled)) if card.id == call_id)
