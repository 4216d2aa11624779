"""`workflow`: a script that fans tasks out to subagents and combines their answers."""

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.markdown import block
from dsh_acp.seams.scripts import Scripts
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened
from dsh_acp.seams.subagents import Subagents
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.subagents.workflow.record import AgentEnded, WorkflowEnded, note_interruption

needs = (Tools, Session, Subagents, Scripts)


def apply(ctx: Context) -> None:
    tools, session = ctx[Tools], ctx[Session]
    if not ctx[Subagents].available:
        return

    @ctx.wrap(Opened)
    async def report_what_a_kill_left(_: Opened, next: Next[None]) -> None:
        await next()
        ended = {end.workflow for end in session.all(WorkflowEnded)}
        for id in dict.fromkeys(agent.workflow for agent in session.all(AgentEnded)):
            if id not in ended:
                await note_interruption(session, id)

    @tools.add(ctx)
    async def workflow(call: Call, script: str) -> Intent:
        """Run a Python script that spreads a large job over subagents. It can `await
        agent(prompt, description="", schema=None, agent="", isolation="")`, many at once with
        `asyncio.gather`. That gives the answer, parsed if given a JSON Schema, or raises
        RuntimeError. You get what it prints and its last value. No files, generators or `del`."""
        from dsh_plugins.subagents.workflow.run import Run

        return Intent(
            "Run a workflow",
            lambda: Run(ctx, call.id).run(script),
            detail=block(script, "python"),
            alone=True,
        )
