"""`/status`, and answers to `/cost` and `/clear`, which people know from other agents."""

from dsh_acp.kernel import Context
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.events import Usage
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.status import Status

needs = (Commands, Options, Processes, Session)

CLEAR = (
    "To start afresh, open a new thread in your editor, or use `dsh-acp run` without `--continue`. "
    "In this thread, `/compact` frees the context window, and `/rewind 1 conversation` makes the "
    "model forget it all."
)


def apply(ctx: Context) -> None:
    session, options, commands = ctx[Session], ctx[Options], ctx[Commands]

    async def status(_: str) -> str:
        lines = {
            "Session": code(session.id),
            "Folder": code(str(session.cwd)),
            **{option.name: code(options.get(id)) for id, option in options.offered.items()},
            "Sandbox": (await ctx[Processes].confinement()).description,
            "Context": _context(session),
            **await ctx.collect(Status()),
        }
        return "\n".join(f"- **{label}:** {text}" for label, text in lines.items())

    async def cost(_: str) -> str:
        spent = (await ctx.collect(Status())).get("Cost", "")
        return f"{spent} `/budget DOLLARS` sets a cap, and `/context` counts the tokens.".strip()

    async def clear(_: str) -> str:
        return CLEAR

    for name, about, run in (
        ("status", "Show the model, mode, sandbox, context and cost", status),
        ("cost", "Show what this thread has cost", cost),
        ("clear", "Say how to start afresh", clear),
    ):
        commands.register(ctx, SlashCommand(name, about, run, at_once=True))


def _context(session: Session) -> str:
    usage = next((usage for usage in reversed(session.all(Usage)) if not usage.aside), None)
    if usage is None:
        return "No request has been counted yet."
    used = usage.input + usage.output
    window = f" of {usage.window:,} ({used / usage.window:.0%})" if usage.window else ""
    return f"{used:,} tokens{window}, as of the last request."
