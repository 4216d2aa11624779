"""`/init` and `/review`: commands that stand for a longer prompt."""

from dsh_acp.kernel import Context
from dsh_acp.seams.commands import Commands, Expansion

needs = (Commands,)

INIT = """\
Write AGENTS.md at the root of the workspace, for a coding agent that is new to this project. If \
it exists, improve it and keep what still holds. Look at the README, the build and CI files and \
a sample of the code first. Give the commands to build, lint and run one test; the layout, in a \
few lines; and the conventions that the code does not make obvious. State only what you found, \
in under 60 lines."""

REVIEW = """\
Review {subject}. Read the code around each change, and change nothing. Look for faults that a \
user would meet: wrong results, lost data, security holes, unhandled input, missing tests. List \
them worst first, each with its path:line, the input that shows it, and a fix. Leave out matters \
of taste. If you find nothing, say so."""

UNCOMMITTED = "the uncommitted changes, with untracked files, or if there are none the last commit"


def apply(ctx: Context) -> None:
    @ctx[Commands].add(ctx, hint="what to stress")
    async def init(wishes: str) -> Expansion:
        """Write an AGENTS.md for this project"""
        return Expansion(f"{INIT}\n\n{wishes}".strip())

    @ctx[Commands].add(ctx, hint="branch, commit or file")
    async def review(subject: str) -> Expansion:
        """Review the uncommitted changes, or what you name"""
        return Expansion(REVIEW.format(subject=subject or UNCOMMITTED))
