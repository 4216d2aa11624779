"""The page's chat."""

import re
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.output import OUTPUT_FOLDER
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.data import Json
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import FindPending
from dsh_acp.seams.store import Store
from dsh_acp.seams.web import add_to_page, scope_of

needs = (Store,)


def apply(ctx: Context) -> None:
    async def pending(asked: Json) -> str:
        """Why an idle session should stay open, if it should."""
        scope = scope_of(ctx, asked.get("session"))
        if scope is None:
            return ""
        # A job's end begins a turn, of which the page may not have heard yet.
        if scope[Agent].busy and scope[Session].transcript.awaits_reply:
            return "Working"
        return next(iter(await scope.owner.collect(FindPending())), "")

    async def output(asked: Json) -> Path:
        store, name = ctx[Store], str(asked.get("name"))
        path = store.folder(store.summary(str(asked.get("session"))).header) / OUTPUT_FOLDER / name
        if not (re.fullmatch(r"[0-9a-f]{64}", name) and path.is_file()):
            raise Failure("This output is no longer saved.")
        return path

    add_to_page(ctx, __file__, pending, output)
