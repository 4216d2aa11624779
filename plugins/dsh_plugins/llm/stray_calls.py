"""Asks again when a reply holds a tool call as markup, which the server failed to parse.

The markup is never run: nothing tells it for certain from a call that the model only quotes.
"""

import re

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import TurnStopping
from dsh_acp.seams.events import Notice, Reminder, Replied, TurnStarted
from dsh_acp.seams.messages import AssistantMessage
from dsh_acp.seams.session import Session

needs = (Session,)

MAX_IN_A_ROW = 2

_QUOTED = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|^>[^\n]*"
_MARKUP = "|".join(
    [
        r"<(?:\w+:)?tool_call>\s*(?:[{<\[]|[\w.-]+\s*[<({])",  # Hermes, Qwen, GLM, MiniMax
        r"<function=[\w.-]+>",  # Qwen Coder, Llama
        r"<[^<>\s]{0,12}invoke name=",  # Claude, DeepSeek's DSML
        r"<[|\uff5c]tool[_\u2581]calls?[_\u2581](?:section_)?begin[|\uff5c]>",  # Kimi, DeepSeek
        r"\[TOOL_CALLS\]\s*(?:\[|[\w.-]+[\[{])",  # Mistral
        r"<\|channel\|>\w+ to=",  # gpt-oss
    ]
)
_AGAIN = (
    "Your reply has a tool call written as text, so it did not run. If you meant it, make it again "
    "as a real tool call, outside your reasoning. If you only quoted it, say so."
)
_GIVING_UP = (
    "The model keeps writing its tool calls as text, so they did not run. If it is a local one, "
    "check its server's tool-call parser and chat template (llama.cpp: `--jinja`; vLLM: "
    "`--tool-call-parser`)."
)


def has_stray_call(message: AssistantMessage) -> bool:
    if message.calls:
        return False
    places = [message.text]
    # Reasoning that goes on to an answer has only thought about a call.
    if not message.text.strip() or message.reasoning.rstrip().endswith(">"):
        places.append(message.reasoning)
    return any(re.search(_MARKUP, re.sub(_QUOTED, " ", place)) for place in places)


def apply(ctx: Context) -> None:
    session = ctx[Session]
    in_a_row = 0

    @ctx.on(TurnStarted)
    def forget(_: TurnStarted) -> None:
        nonlocal in_a_row
        in_a_row = 0

    @ctx.on(Replied)
    def forget_after_a_real_call(reply: Replied) -> None:
        nonlocal in_a_row
        if reply.message.calls:
            in_a_row = 0

    @ctx.wrap(TurnStopping)
    async def ask_again(stopping: TurnStopping, next: Next[None]) -> None:
        nonlocal in_a_row
        reply = session.last(Replied)
        if not stopping.steps or not reply or not has_stray_call(reply.message):
            return await next()
        in_a_row += 1
        if in_a_row > MAX_IN_A_ROW:
            if in_a_row == MAX_IN_A_ROW + 1:
                session.append(Notice(_GIVING_UP, "warning"))
            return await next()
        count = f"{in_a_row} of {MAX_IN_A_ROW}"
        text = f"The model wrote a tool call as text, so it did not run. Asking again ({count})."
        session.append(Notice(text, "warning"))
        session.append(Reminder("stray calls", _AGAIN, wakes=True))
        return None
