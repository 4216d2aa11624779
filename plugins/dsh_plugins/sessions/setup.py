"""Logs the program's version and the rows that run, so that two runs can be compared."""

from dsh_acp.kernel import Context
from dsh_acp.seams.config import Config
from dsh_acp.seams.events import SetupNoted, TurnStarted
from dsh_acp.seams.session import Session

needs = (Config, Session)


def apply(ctx: Context) -> None:
    session = ctx[Session]

    @ctx.on(TurnStarted)
    def note_if_changed(_: TurnStarted) -> None:
        rows = (id for id, mount in ctx.scope.mounts.items() if mount.state == "running")
        if (setup := SetupNoted(ctx[Config].version, tuple(rows))) != session.last(SetupNoted):
            session.append(setup)
