"""Has the model draft a text in a request of its own, which costs less than the conversation."""

import re

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.llm import ask_aside
from dsh_acp.seams.messages import Prefix, Request, Text, UserMessage
from dsh_acp.seams.options import Options

ROLE = "You describe changes to code. Answer with the text that is asked for, and nothing else."


async def draft(ctx: Context, *parts: str) -> str:
    asked = UserMessage((Text("\n\n".join(filter(None, parts))),))
    reply = await ask_aside(ctx, Request(ctx[Options].get("model"), Prefix(ROLE), (asked,)))
    text = re.sub(r"(?s)^```\w*\n(.*)\n```$", r"\1", reply.message.text.strip()).strip()
    if not text or reply.stop:
        raise Failure("The model wrote no whole draft. Try again.")
    return text
