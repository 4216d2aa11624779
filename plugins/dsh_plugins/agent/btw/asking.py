"""The request for a side question. It is the conversation's own request, tools and all, with one
more message, so the provider serves nearly all of it from its cache."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.wording import shortened
from dsh_acp.seams import markdown
from dsh_acp.seams.llm import ask_aside
from dsh_acp.seams.messages import (
    AssistantMessage,
    Message,
    Text,
    ToolMessage,
    UserMessage,
)
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_plugins.agent.btw import AskedAside

RULES = (
    "<system-reminder>\nThe user has a side question. Answer it briefly, from what you know "
    "already. No tool will run, and do not go on with the task.\n</system-reminder>"
)
MAX_QUOTED_CHARACTERS = 60


async def answer(ctx: Context, question: str) -> str:
    session, options = ctx[Session], ctx[Options]
    if session.transcript.prefix is None:
        await ctx[Prompt].assemble()
    request = session.transcript.request(options.get("model"), options.get("thinking"))
    session.append(AskedAside(request.model, question))
    asked = UserMessage((Text(f"{RULES}\n\n{question}"),))
    messages = (*_without_open_calls(request.messages), asked)
    reply = await ask_aside(ctx, structs.replace(request, messages=messages))
    if reply.message.calls:
        refusals = _results(reply.message, "No tool runs for a side question. Answer in words.")
        messages = (*messages, reply.message, *refusals)
        reply = await ask_aside(ctx, structs.replace(request, messages=messages))
    if not reply.message.text.strip():
        raise Failure("The model gave no answer without its tools. Ask it as an ordinary prompt.")
    quoted = markdown.escaped(shortened(question, MAX_QUOTED_CHARACTERS))
    return f"**By the way:** {quoted}\n\n{reply.message.text.strip()}"


def _without_open_calls(messages: Sequence[Message]) -> Iterator[Message]:
    """Providers want a result for every call, and the latest calls may still be running."""
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        yield message
        if isinstance(message, AssistantMessage) and not isinstance(following, ToolMessage):
            yield from _results(message, "(This step is still under way.)")


def _results(message: AssistantMessage, text: str) -> list[ToolMessage]:
    return [ToolMessage(call.id, (Text(text),)) for call in message.calls]
