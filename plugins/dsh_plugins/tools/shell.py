"""`bash`: one command in a fresh shell."""

from functools import partial
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams.markdown import code
from dsh_acp.seams.output import Output
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.secrets import redacted
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Result, ToolError, Tools

needs = (Tools, Processes, Session)

# Nobody is there to page through output or to answer a question.
UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


def apply(ctx: Context) -> None:
    session = ctx[Session]

    async def run(call: Call, command: Command, seconds: float) -> Result:
        argv = ("bash", "-c", command.line)
        launch = Launch(argv, command.workdir, command.reach, UNATTENDED, merge_stderr=True)
        status = None
        with Output(session, call.id) as output:
            async with ctx[Processes].spawn(launch) as process:
                with anyio.move_on_after(seconds):
                    assert process.stdout
                    async for data in redacted(process.stdout):
                        await output.feed(data)
                    status = await process.wait()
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
        run_it = partial(run, call, what, timeoutMs / 1000)
        return Intent(command, run_it, command=what, detail=" ".join(notes))
