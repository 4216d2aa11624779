"""A tool. It says what it will read, so the policy and the editor's card know."""

from dsh_acp.kernel import Context
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, Tools

needs = (Tools, Files, Session)


def apply(ctx: Context) -> None:
    @ctx[Tools].add(ctx, kind="read")
    async def word_count(file_path: str) -> Intent:
        """Count the words in a file."""
        path = ctx[Session].path(file_path)

        async def run() -> str:
            return f"{len((await ctx[Files].read(path)).split())} words"

        return Intent(f"Count the words in {file_path}", run, reads=(path,))
