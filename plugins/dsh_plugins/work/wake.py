"""Starts a turn for a finished job or a due reminder, where the user could see and stop it."""

from dsh_acp.kernel import Context
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.session import Session
from dsh_acp.seams.user import User

needs = (Agent, Session, User)


def apply(ctx: Context) -> None:
    @ctx.on(Reminder)
    def wake(reminder: Reminder) -> None:
        idle = not ctx[Session].transcript.in_turn
        if reminder.wakes and idle and ctx[User].sees_unprompted_turns:
            ctx[Agent].start()
