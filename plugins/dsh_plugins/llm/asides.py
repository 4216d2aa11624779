"""Logs each request that is not a step's, such as for a summary, whichever plugin makes it.

This row is the last of a session, so its `Llm` wraps every other.
"""

from dsh_acp.kernel import Context
from dsh_acp.lib.secrets.events import masked
from dsh_acp.seams.events import AsideReplied
from dsh_acp.seams.llm import Llm, ModelInfo, OnChunk, Reply, is_sending, sending
from dsh_acp.seams.messages import Request
from dsh_acp.seams.session import Session

needs = (Llm, Session)
provides = (Llm,)


class LoggedLlm(Llm):
    def __init__(self, llm: Llm, session: Session) -> None:
        self._llm, self._session = llm, session

    def info(self, model: str) -> ModelInfo:
        return self._llm.info(model)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        if is_sending():
            return await self._llm.complete(request, on_chunk)
        self._session.refresh_secrets(request)
        request = masked(request)
        sent = self._session.transcript.aside(request)
        self._session.append(sent)
        with sending(request):
            reply = await self._llm.complete(request, on_chunk)
        self._session.append(AsideReplied(sent.hash, reply.message))
        return reply


def apply(ctx: Context) -> None:
    ctx.provide(Llm, LoggedLlm(ctx[Llm], ctx[Session]))
