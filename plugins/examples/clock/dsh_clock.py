"""A plugin as a package of its own: a tool that tells the time."""

from datetime import datetime

from dsh_acp.kernel import Context
from dsh_acp.seams.tools import Tools

needs = (Tools,)


def apply(ctx: Context) -> None:
    @ctx[Tools].add(ctx, title="Look at the clock")
    async def clock() -> str:
        """The time on the user's machine."""
        return datetime.now().astimezone().isoformat(timespec="seconds")
