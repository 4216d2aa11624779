"""`/init`, a command that stands for a longer prompt."""

from dsh_acp.kernel import Context
from dsh_acp.seams.commands import Commands, Expansion

needs = (Commands,)

INIT = """\
Write AGENTS.md at the root of the workspace, for a coding agent that is new to this project. If \
it exists, improve it and keep what still holds. Look at the README, the build and CI files and \
a sample of the code first. Give the commands to build, lint and run one test; the layout, in a \
few lines; and the conventions that the code does not make obvious. State only what you found, \
in under 60 lines."""


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="what to stress")
    async def init(wishes: str) -> Expansion:
        """Write an AGENTS.md for this project"""
        return Expansion(f"{INIT}\n\n{wishes}".strip())
