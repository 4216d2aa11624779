"""`!COMMAND`, which is short for `/shell COMMAND`: the user runs a command, with no request."""

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.markdown import block
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Tools
from dsh_acp.seams.user import User

needs = (Commands, Session, Tools, User)


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="a command")
    async def shell(line: str) -> str | None:
        """Run a command in the sandbox, as `!COMMAND` does. The model sees it later"""
        if not line:
            raise Failure("Give a command, as in `!git status`.")
        if (bash := ctx[Tools].offered.get("bash")) is None:
            raise Failure("This session has no shell. Choose another preset.")
        call = Call(new_call_id(), "bash", {"command": line}, by_user=True)
        result = await ctx[Tools].perform(call, "execute", await bash.prepare(call))
        if result.refused:
            return "The command was not run."
        text = f"The user ran this command:\n{block(line)}\nIts output:\n{block(result.text)}"
        ctx[Session].append(Reminder("shell", text))
        return None if ctx[User].sees_output else block(result.text)
