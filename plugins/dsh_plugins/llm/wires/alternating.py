"""A history for chat templates, such as Mistral's, in which user and assistant must take turns."""

from collections.abc import Sequence

from msgspec import structs

from dsh_acp.seams.messages import (
    AssistantMessage,
    Message,
    Request,
    Text,
    ToolMessage,
    UserMessage,
)

_FILLER = AssistantMessage("", "(Paused.)")


def alternating(request: Request) -> Request:
    stale = len(_in_turns(request.messages[: request.stale]))
    return structs.replace(request, messages=_in_turns(request.messages), stale=stale)


def _in_turns(messages: Sequence[Message]) -> tuple[Message, ...]:
    turns: list[Message] = []
    for message in messages:
        match turns[-1] if turns else None, message:
            case _, AssistantMessage(calls=()) if not message.text.strip():
                pass  # it is not sent, so it does not part its neighbours
            case UserMessage() as last, UserMessage(content):
                turns[-1] = structs.replace(last, content=(*last.content, *content))
            case ToolMessage() as last, UserMessage((Text(),) as content, source) if source:
                turns[-1] = structs.replace(last, content=(*last.content, *content))
            case ToolMessage(), UserMessage():
                turns += [_FILLER, message]  # the user's words must not pass for a tool's
            case _:
                turns.append(message)
    return tuple(turns)
