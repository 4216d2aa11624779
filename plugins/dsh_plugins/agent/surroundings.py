"""Tells the model where and when it is working."""

from datetime import date

from dsh_acp.kernel import Context
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening

needs = (Prompt, Session, Opening)


def apply(ctx: Context) -> None:
    async def surroundings() -> str:
        others = "".join(f" So is {folder}." for folder in ctx[Opening].directories)
        return f"Today is {date.today()}. {ctx[Session].cwd} is the workspace.{others}"

    ctx[Prompt].fact(ctx, "surroundings", surroundings)
