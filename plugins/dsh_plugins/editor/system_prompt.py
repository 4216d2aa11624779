"""Adds the client's own instructions to the system prompt."""

from dsh_acp.kernel import Context
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.sessions import Opening

needs = (Prompt, Opening)


def apply(ctx: Context) -> None:
    if given := ctx[Opening].system_prompt:
        ctx[Prompt].section(ctx, "client", "\n\n".join(block["text"] for block in given["content"]))
