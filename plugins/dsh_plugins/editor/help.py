"""`/help`."""

from dsh_acp.kernel import Context
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options

needs = (Commands, Options)


def apply(ctx: Context) -> None:
    commands, options = ctx[Commands], ctx[Options]

    @commands.add(ctx)
    async def help(_: str) -> str:
        """List the commands and this session's settings"""
        lines = [
            f"- {code(f'/{name} [{command.hint}]' if command.hint else f'/{name}')}: {command.description}"
            for name, command in sorted(commands.offered.items())
        ]
        chosen = (f"{o.name}: {code(options.get(id))}" for id, o in options.offered.items())
        closing = "If something does not work, run `dsh-acp doctor` in a terminal."
        return "\n\n".join(["\n".join(lines), " · ".join(chosen), closing])
