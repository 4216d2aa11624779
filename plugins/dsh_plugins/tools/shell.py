"""`bash`: one command in a fresh shell."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams.jobs import Jobs
from dsh_acp.seams.markdown import code
from dsh_acp.seams.output import Output
from dsh_acp.seams.processes import UNATTENDED, Launch, Processes
from dsh_acp.seams.secrets import redacted
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Result, ToolError, Tools

needs = (Tools, Processes, Session)
wants = (Jobs,)


def apply(ctx: Context) -> None:
    session = ctx[Session]

    async def execute(command: Command, show: Callable[[bytes], Awaitable[None]]) -> int:
        argv = ("bash", "-c", command.line)
        launch = Launch(argv, command.workdir, command.reach, UNATTENDED, merge_stderr=True)
        async with ctx[Processes].spawn(launch) as process:
            assert process.stdout
            async for data in redacted(process.stdout):
                await show(data)
            return await process.wait()

    async def start(command: Command) -> str:
        async def work(show: Callable[[bytes], Awaitable[None]]) -> str:
            return f"Exit status {await execute(command, show)}."

        return ctx[Jobs].start(command.line, work)

    async def run(call: Call, command: Command, seconds: float) -> Result:
        status = None
        with Output(session, call.id) as output:
            with anyio.move_on_after(seconds):
                status = await execute(command, output.feed)
            text = output.finish().rstrip()
        if status == 0:
            return Result.of(text or "(No output.)", exit_code=0)
        ending = f"Stopped after {seconds:g} s." if status is None else f"Exit status {status}."
        return Result.of(f"{text}\n({ending})".lstrip(), failed=True, exit_code=status)

    @ctx[Tools].add(ctx, kind="execute")
    async def bash(
        call: Call,
        command: str,
        description: Annotated[str, Meta(description="What it is for, in a few words")] = "",
        timeoutMs: Annotated[int, Meta(ge=1, le=3_600_000)] = 120_000,
        workdir: str = ".",
        run_in_background: bool = False,
        sandbox_permissions: Literal["sandbox", "network", "unsandboxed"] = "sandbox",
        justification: str = "",
    ) -> Intent:
        """Run a command in a fresh bash, with no input. What it starts ends when it does. To read,
        find or change files, use the tools for that. For an install, a fetch or a server that the
        user will open, ask up front for `network`, with a `justification`."""
        if sandbox_permissions != "sandbox" and not justification.strip():
            raise ToolError("To leave the sandbox, give the user a `justification`.")
        what = Command(command, session.path(workdir), sandbox_permissions)
        notes = [f"In {code(session.label(what.workdir))}."] * (what.workdir != session.cwd)
        notes += [f"The agent's reason: {code(justification)}"] * (what.reach != "sandbox")
        notes += ["It goes on in the background. `/jobs` stops it."] * run_in_background
        run_it = (
            partial(start, what)
            if run_in_background
            else partial(run, call, what, timeoutMs / 1000)
        )
        return Intent(command, run_it, command=what, detail=" ".join(notes))
