"""Asking a model."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Literal, Protocol

from anyio.lowlevel import checkpoint_if_cancelled
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure, Point, Question
from dsh_acp.seams.events import Chunk, Usage
from dsh_acp.seams.messages import AssistantMessage, Request
from dsh_acp.seams.session import Session

OnChunk = Callable[[Chunk], Awaitable[None]]

Fault = Literal["transient", "overflow", "image", "reasoning", "final"]
"""What might cure an error: waiting, a shorter history, dropping the images, dropping the signed
reasoning, or nothing that the program can do."""


class AuthRequired(Failure):
    """No provider can be used until the user sets one up."""


class ModelError(Failure):
    def __init__(
        self,
        message: str,
        kind: Fault = "final",
        retry_after: float | None = None,
        status: int | None = None,
        window: int | None = None,
        bad_call: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.status = status
        self.window = window
        """The context window, if an overflow error states it."""
        self.bad_call = bad_call
        """What was wrong with a tool call, if the provider sent this error in its place."""


class ModelInfo(Struct, frozen=True):
    window: int | None = None
    images: bool = False
    parameters: int | None = None
    """How many weights the model has, if its server says."""
    holds_schema: bool = False
    """Whether its server can hold a reply to `ReplyForm.schema`."""


class Reply(Struct, frozen=True):
    message: AssistantMessage
    """Holds no call unless the reply is whole."""
    stop: Literal["max_tokens", "refusal"] | None = None
    usage: Usage | None = None


class Aside(Point[Reply]):
    """A request outside the conversation, such as for a summary. Transient faults are retried."""


class Llm(Protocol):
    def info(self, model: str) -> ModelInfo: ...

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        """One attempt. Raises `ModelError`. Whoever really sends it calls `check_logged` first."""


class Learn(Question[object]):
    """Listeners find out what they can about a model, without waiting for a hosted server."""

    model: str


async def learn(ctx: Context, model: str) -> ModelInfo:
    """`Llm.info`, once the model's local server has been asked."""
    await ctx.collect(Learn(model))
    return ctx.scope[Llm].info(model)


async def ask_aside(ctx: Context, request: Request) -> Reply:
    """Make a request outside the conversation, with retries and under the session's cap."""
    attempt = partial(ctx[Llm].complete, request, lambda _: checkpoint_if_cancelled())
    reply = await ctx.run(Aside(), attempt)
    if reply.usage:
        ctx[Session].append(structs.replace(reply.usage, aside=True))
    return reply


_logged: ContextVar[list[Request]] = ContextVar("the request that the log explains")


@contextmanager
def sending(request: Request) -> Iterator[None]:
    """Within this block, no other request passes `check_logged`."""
    expected = [request]
    token = _logged.set(expected)
    try:
        yield
    finally:
        expected.clear()  # a task that began meanwhile keeps the variable
        _logged.reset(token)


def is_sending() -> bool:
    """Whether the caller is within a `sending` block."""
    return bool(_logged.get([]))


def check_logged(request: Request) -> None:
    """Refuse a logged request that middleware, or a plugin that wraps `Llm`, has changed."""
    if any(request != logged for logged in _logged.get([])):
        raise Failure(
            "A plugin changed the request, which must come from the log. "
            "It should append an event instead."
        )
