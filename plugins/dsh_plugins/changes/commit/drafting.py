"""Has the model draft a text in a request of its own, which costs less than the conversation."""

import re
from functools import partial

from anyio.lowlevel import checkpoint_if_cancelled
from msgspec import structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.llm import Aside, Llm
from dsh_acp.seams.messages import Prefix, Request, Text, UserMessage
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_plugins.changes.commit import DraftRequested

ROLE = "You describe changes to code. Answer with the text that is asked for, and nothing else."


async def draft(ctx: Context, *parts: str) -> str:
    session, model = ctx[Session], ctx[Options].get("model")
    logged = session.append(DraftRequested(model, "\n\n".join(filter(None, parts)))).event
    assert isinstance(logged, DraftRequested)  # its text is masked
    request = Request(model, Prefix(ROLE), (UserMessage((Text(logged.text),)),))
    attempt = partial(ctx[Llm].complete, request, lambda _: checkpoint_if_cancelled())
    reply = await ctx.run(Aside(), attempt)
    if reply.usage:
        session.append(structs.replace(reply.usage, aside=True))
    text = re.sub(r"(?s)^```\w*\n(.*)\n```$", r"\1", reply.message.text.strip()).strip()
    if not text or reply.stop:
        raise Failure("The model wrote no whole draft. Try again.")
    return text
