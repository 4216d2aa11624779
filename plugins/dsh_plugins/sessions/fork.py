"""`/fork`: a copy of this session, to go on with in another thread."""

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.turns import turns_in

needs = (Commands, Session, Sessions)


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="the last turn to keep")
    async def fork(text: str) -> str:
        """Copy this session, to try another way"""
        if text and not (text.isdecimal() and len(text) < 10):
            raise Failure("Write `/fork`, or `/fork N` to keep turns 1 to N. `/rewind` lists them.")
        if not (finished := len(turns_in(ctx[Session].records))):
            raise Failure("There is no turn to fork yet.")
        copy = await ctx[Sessions].fork(ctx[Session].id, int(text) if text else None)
        return (
            f"Forked after turn {text or finished}, as session `{copy}`. Open it from your "
            f"editor's history, or with `dsh-acp run --resume {copy}`. No file was changed."
        )
