"""`bash`: one command in a fresh shell."""

import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Annotated, Literal

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.lib import shell
from dsh_acp.lib.output import Output
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.events import ToolCalled, ToolFinished
from dsh_acp.seams.jobs import Jobs, Outcome
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Text
from dsh_acp.seams.processes import UNATTENDED, Launch, Processes, shell_setup, variables
from dsh_acp.seams.sandbox import Remark
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Result, ToolError, Tools, Whole
from dsh_plugins.tools.shell.statuses import Statuses

needs = (Tools, Processes, Session)
wants = (Changes, Jobs)

LEFT_BEHIND = (
    "(Whatever it left running with `&` has been ended. To keep a program running, set "
    "`run_in_background`, without `&`.)"
)


def apply(ctx: Context) -> None:
    session = ctx[Session]

    async def execute(
        command: Command, show: Callable[[bytes], Awaitable[None]], statuses: Statuses
    ) -> int:
        setup, for_setup = shell_setup(ctx, command.reach)
        argv = ("bash", "-c", setup + statuses.script())
        env = variables(ctx) | UNATTENDED | for_setup
        launch = Launch(argv, command.workdir, command.reach, env, merge_stderr=True)
        async with ctx[Processes].spawn(launch) as process:
            assert process.stdout
            async for data in statuses.without_reports(process.stdout):
                await show(data)
            return await process.wait()

    async def start(call: Call, command: Command) -> str:
        async def work(show: Callable[[bytes], Awaitable[None]]) -> Outcome:
            changes, statuses = ctx.get(Changes), Statuses(command.line)
            async with changes.during_job(call.id, command) if changes else nullcontext():
                status = await execute(command, show, statuses)
            words = " ".join([f"Exit status {status}.", *_left_behind(command)])
            return Outcome(words, status, statuses.exits(status))

        async def remarks(output: str, for_user: bool) -> list[str]:
            return await ctx.collect(Remark(call, output, for_user))

        return ctx[Jobs].start(command.line, work, remarks=remarks, call=call.id)

    async def run(call: Call, command: Command, seconds: float) -> Result:
        status, statuses, unfinished = None, Statuses(command.line), f"Stopped after {seconds:g} s."
        with Output(session, call.id) as output:
            async with _time_limit(ctx, call, seconds):
                try:
                    status = await execute(command, output.feed, statuses)
                except ConnectionError as error:  # to a target
                    unfinished = f"The command may have run, in part or in full. {error.strerror}"
            lines = [output.finish().rstrip()]
        if status is None:
            lines.append(f"({unfinished})")
        elif status:
            lines.append(f"(Exit status {status}.)")
        shown = "\n".join(filter(None, lines)) or "(No output.)"
        text, whole = "\n".join([shown, *_left_behind(command)]), Whole(shown, output.whole)
        exits = () if status is None else statuses.exits(status)
        return Result((Text(text),), status != 0, status, statuses=exits, whole=whole)

    @ctx[Tools].add(ctx, kind="execute")
    async def bash(
        call: Call,
        command: str,
        description: Annotated[str, Meta(description="What it is for, in a few words")] = "",
        timeoutMs: Annotated[int, Meta(ge=1, le=3_600_000)] = 120_000,
        workdir: str = ".",
        run_in_background: bool = False,
        sandbox_permissions: Literal["sandbox", "network", "unsandboxed"] = "sandbox",
        writable_paths: tuple[str, ...] = (),
        readable_paths: tuple[str, ...] = (),
        justification: str = "",
    ) -> Intent:
        """Run a command in a fresh bash, with no input. What it starts ends when it does. To read,
        find or change files, use the tools for that. Name in `writable_paths` what it must write
        outside the workspace. Set `readable_paths`, or `sandbox_permissions` with a
        `justification`, only if the sandbox has blocked it."""
        if sandbox_permissions != "sandbox" and not justification.strip():
            raise ToolError("To leave the sandbox, give the user a `justification`.")
        writable = tuple(map(session.path, writable_paths))
        what = Command(
            command,
            session.path(workdir),
            sandbox_permissions,
            writable,
            is_fresh=True,
            readable=tuple(map(session.path, readable_paths)),
            is_job=run_in_background,
        )
        notes = []
        if what.workdir != session.cwd:
            notes.append(f"In {code(session.label(what.workdir))}.")
        if justification and (what.reach != "sandbox" or writable or what.readable):
            notes.append(f"The agent's reason: {code(justification)}")
        if run_in_background:
            notes.append("It goes on in the background. `/jobs` stops it.")
            run_it: Callable[[], Awaitable[Result | str]] = partial(start, call, what)
        else:
            run_it = partial(run, call, what, timeoutMs / 1000)
        return Intent(command, run_it, command=what, detail=" ".join(notes))


@asynccontextmanager
async def _time_limit(ctx: Context, call: Call, seconds: float) -> AsyncIterator[None]:
    """The clock stands still while the command waits for the user, as it does for a new host."""
    limit, waiting, left = anyio.move_on_after(seconds), set[str](), seconds
    listener = ctx.branch()

    @listener.on(ToolCalled)
    def pause(inner: ToolCalled) -> None:
        nonlocal left
        if inner.parent == call.id:
            if not waiting:
                left, limit.deadline = limit.deadline - anyio.current_time(), math.inf
            waiting.add(inner.id)

    @listener.on(ToolFinished)
    def resume(inner: ToolFinished) -> None:
        if waiting == {inner.id}:
            limit.deadline = anyio.current_time() + left
        waiting.discard(inner.id)

    try:
        with limit:
            yield
    finally:
        await listener.close()


def _left_behind(command: Command) -> list[str]:
    might = re.search(r"(?<![&>|<])&(?![&>])", command.line)
    if not might or re.search(r"\bwait\s*$", command.line):
        return []
    return [LEFT_BEHIND] if shell.parse(command.line).backgrounds else []
