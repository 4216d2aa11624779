"""`/help`."""

from dsh_acp.kernel import Context
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options

needs = (Commands, Options)


def apply(ctx: Context) -> None:
    commands, options = ctx[Commands], ctx[Options]

    @commands.add(ctx)
    async def help(_: str) -> str:
        """List the commands and this session's settings"""
        lines = [_line(command) for _, command in sorted(commands.offered.items())]
        chosen = (f"{o.name}: {code(options.get(id))}" for id, o in options.offered.items())
        closing = "If something does not work, run `dsh-acp doctor` in a terminal."
        return "\n\n".join(["\n".join(lines), " · ".join(chosen), closing])


def _line(command: SlashCommand) -> str:
    usage = f"/{command.name}" + (command.hint and f" [{command.hint}]")
    return f"- {code(usage)}: {command.description}"
