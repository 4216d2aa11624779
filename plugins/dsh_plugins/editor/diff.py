"""`/diff`: the workspace's uncommitted changes, as git sees them."""

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams import markdown
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.session import Session

needs = (Commands, Processes, Session)

MAX_CHARACTERS = 40_000
MAX_NEW_FILES = 50
# A repository's own config must not get to run programs.
GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative")


def apply(ctx: Context) -> None:
    async def git(*arguments: str) -> str:
        try:
            done = await ctx[Processes].run(Launch((*GIT, *arguments), ctx[Session].cwd))
        except FileNotFoundError:
            raise Failure("`/diff` needs git, which is not installed.") from None
        if done.status:
            raise Failure(f"git says: {markdown.code(done.stderr.decode(errors='replace'))}")
        return done.stdout.decode(errors="replace")

    @ctx[Commands].add(ctx)
    async def diff(_: str) -> str:
        """Show the uncommitted changes"""
        new = (await git("ls-files", "--others", "--exclude-standard", "--directory")).splitlines()
        try:
            patch = await git(*DIFF, "HEAD", "--")
        except Failure:  # there is no commit yet
            patch = await git(*DIFF, "--cached")
        parts = [markdown.block(patch[:MAX_CHARACTERS], "diff")] if patch else []
        if len(patch) > MAX_CHARACTERS:
            parts.append("The rest is left out. `git diff HEAD` shows it all.")
        if new:
            names = ", ".join(map(markdown.code, new[:MAX_NEW_FILES]))
            parts.append(f"Untracked: {names}{', …' * (len(new) > MAX_NEW_FILES)}")
        return "\n\n".join(parts) or "Nothing has changed since the last commit."
