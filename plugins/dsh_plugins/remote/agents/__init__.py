"""Other ACP agents as subagents: one kind for each `[agents.*]` table."""

from functools import partial
from typing import Annotated

from msgspec import Meta, field

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import AgentKind, Delegate, Subagents
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.user import User

needs = (Options, Processes, Session, Subagents, Tools, User)


class Program(Table, frozen=True):
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    description: str = "Another coding agent"
    env: dict[str, str] = field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    """Variables that it gets although they are named like secrets. None is sent to a target."""


class Settings(Table, frozen=True):
    agents: dict[str, Program] = field(default_factory=dict)


def apply(ctx: Context, settings: Settings) -> None:
    async def run(program: Program, task: Delegate) -> str:
        from dsh_plugins.remote.agents.client import Client

        return await Client(ctx, program, task).run()

    for name, program in settings.agents.items():
        ctx[Subagents].register(ctx, AgentKind(name, program.description, partial(run, program)))
