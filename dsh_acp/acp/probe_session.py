"""A session that is only looked at, to learn what a real one would have. It leaves no log."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from dsh_acp.kernel import Context, Next, Scope
from dsh_acp.seams.events import Event, ToolCalled
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened, Opening, Sessions
from dsh_acp.seams.user import Answer, Unanswered, User


class Nobody(User):
    sees_unprompted_turns = False

    async def choose(self, card: ToolCalled, answers: Sequence[Answer], note: str = "") -> None:
        raise Unanswered("nobody is there to ask")


@asynccontextmanager
async def probe_session(
    sessions: Sessions, opening: Opening | None = None, history: Sequence[Event] = ()
) -> AsyncIterator[Scope]:
    def attach(ctx: Context) -> None:
        ctx.provide(User, Nobody())
        for event in history:
            ctx[Session].append(event)

        @ctx.wrap(Opened)
        async def keep_quiet(_: Opened, next: Next[None]) -> None:
            """Hide the probe from all plugins, so that none refuses it or starts any work."""

    scope = await sessions.open(opening or Opening(Path.cwd()), attach)
    try:
        yield scope
    finally:
        await scope.close()


def usable_model(scope: Scope) -> str:
    """The session's model. Raises `AuthRequired` if there is none, or no key for it."""
    model, picker = scope[Options].get("model"), scope[Options].offered.get("model")
    if picker and picker.check:
        picker.check(model)
    return model
