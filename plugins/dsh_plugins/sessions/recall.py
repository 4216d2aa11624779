"""`session_search`: the agent's way into the past sessions of its workspace, and of no other."""

from datetime import date

from dsh_acp.kernel import Context
from dsh_acp.seams.archive import Archive
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

needs = (Archive, Session, Tools)

MAX_HITS = 10


def apply(ctx: Context) -> None:
    session = ctx[Session]

    @ctx[Tools].add(ctx, kind="search", title="Search past sessions")
    async def session_search(words: str) -> str:
        """Search this workspace's past sessions."""
        found = [
            f"{date.fromtimestamp(hit.session.updated / 1000)} {hit.session.title}\n{hit.excerpt}"
            for hit in await ctx[Archive].search(words, session.local_cwd)
            if hit.session.header.id not in (session.id, session.header.parent)
        ]
        return "\n\n".join(found[:MAX_HITS]) or "No past session has all these words in a message."
