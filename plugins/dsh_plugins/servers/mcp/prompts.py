"""A server's prompts, as slash commands."""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.commands import Expansion, SlashCommand
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.tools import Call, Intent, Tools

GetPrompt = Callable[[Context, str, str, dict[str, str]], Awaitable[str]]
"""Asks the server for a prompt, given the id of the call, a name and arguments."""


class PromptSpec(Struct, frozen=True):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


def as_command(ctx: Context, server: str, get: GetPrompt, prompt: PromptSpec) -> SlashCommand:
    name = re.sub(r"[^\w.-]", "_", f"mcp__{server}__{prompt.name}")
    hint = " ".join(f"<{a}>" if a in prompt.required else f"[{a}]" for a in prompt.arguments)

    async def run(typed: str) -> Expansion:
        arguments = _named(typed, prompt.arguments)
        if missing := [each for each in prompt.required if each not in arguments]:
            raise Failure(f"It needs `{missing[0]}`. Type `/{name} {hint}`.")
        call, texts = Call(new_call_id(), "mcp_prompt", arguments, by_user=True), []

        async def fetch() -> str:
            texts.append(await get(ctx, call.id, prompt.name, arguments))
            return texts[0]

        # The card shows what the model is sent, and is the place for the server's questions.
        result = await ctx[Tools].perform(call, "fetch", Intent(f"{server}: {prompt.name}", fetch))
        if result.failed:
            raise Failure(result.text)
        if typed and not prompt.arguments:
            texts.append(typed)
        return Expansion("\n\n".join(texts))

    return SlashCommand(name, prompt.description or f"A prompt of {server}", run, hint)


def _named(typed: str, names: Sequence[str]) -> dict[str, str]:
    """A word for each argument, in order. The last one takes all the words that are left."""
    try:
        words = shlex.split(typed)
    except ValueError:  # an apostrophe
        words = typed.split()
    if names and len(words) > len(names):
        words[len(names) - 1 :] = [" ".join(words[len(names) - 1 :])]
    return dict(zip(names, words, strict=False))
