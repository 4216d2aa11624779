"""Takes out of the history what a provider refuses, or it would refuse every later request too."""

from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.agent import Ask
from dsh_acp.seams.events import Notice, PrefixReset
from dsh_acp.seams.llm import ModelError, Reply
from dsh_acp.seams.messages import AssistantMessage, Image, Message, Text
from dsh_acp.seams.session import Session

needs = (Session,)

_PLACEHOLDER = Text("[An image was here. The provider refused it.]")


def apply(ctx: Context) -> None:
    session = ctx[Session]

    @ctx.wrap(Ask, at="repair")
    async def repair(_: Ask, attempt: Next[Reply]) -> Reply:
        dropped_reasoning = False
        while True:
            try:
                return await attempt()
            except ModelError as error:
                messages = tuple(session.transcript.messages)
                if error.kind == "image" and (fixed := tuple(map(_blind, messages))) != messages:
                    session.append(PrefixReset("an image was refused", messages=fixed))
                    session.append(Notice(f"{error} Going on without the images.", "warning"))
                elif error.kind == "reasoning" and not dropped_reasoning:
                    dropped_reasoning = True
                    session.append(PrefixReset("earlier reasoning was refused"))
                    session.append(Notice(f"{error} Going on without that reasoning.", "warning"))
                else:
                    raise


def _blind(message: Message) -> Message:
    if isinstance(message, AssistantMessage):
        return message
    content = (_PLACEHOLDER if isinstance(part, Image) else part for part in message.content)
    return structs.replace(message, content=tuple(content))
