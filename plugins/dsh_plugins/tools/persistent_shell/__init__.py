"""`bash` as one shell that lasts, with its folder, its variables and its background commands."""

import anyio

from dsh_acp.kernel import Context, Table
from dsh_acp.lib.mode import on_mode_change
from dsh_acp.lib.output import Output
from dsh_acp.seams.messages import Text
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command, Intent, Result, Tools, Whole
from dsh_plugins.tools.persistent_shell.shell import Shell

needs = (Tools, Processes, Session)

AFRESH = "The next command gets a new shell in the same folder, without this one's variables."


class Settings(Table, frozen=True):
    seconds: float = 300


def apply(ctx: Context, settings: Settings) -> None:
    session = ctx[Session]
    shell = Shell(ctx, session.cwd)
    on_mode_change(ctx, lambda _: shell.retire())  # a sandbox is fixed when its program starts

    async def run(call: Call, command: str) -> Result:
        with Output(session, call.id) as output:
            status, ending = None, f"Stopped after {settings.seconds:g} s. {AFRESH}"
            with anyio.move_on_after(settings.seconds):
                status, lives = await shell.run(command, output.feed)
                if lives:
                    ending = f"Exit status {status}." if status else ""
                else:
                    ending = f"The shell exited with status {status}. {AFRESH}"
            text = output.finish().rstrip() + (ending and f"\n({ending})")
        text = text.strip() or "(No output.)"
        return Result((Text(text),), status != 0, status, whole=Whole(text, output.whole))

    @ctx[Tools].add(ctx, kind="execute")
    async def bash(call: Call, command: str) -> Intent:
        """Run a command in a bash shell whose folder and variables last between calls. Commands
        get no input. Run long ones in the background, with `&`."""
        return Intent(command, lambda: run(call, command), command=Command(command, shell.folder))
