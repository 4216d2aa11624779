"""A scripted model: it gives the replies that a session log recorded, in order."""

import json
import re
from collections import defaultdict, deque
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import anyio
import msgspec

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.events import AsideReplied, AsideSent, Chunk, Event, Prompted, Replied
from dsh_acp.seams.llm import Llm, ModelError, ModelInfo, OnChunk, Reply, check_logged
from dsh_acp.seams.messages import AssistantMessage, Prefix, Request
from dsh_acp.seams.session import Session

needs = (Session,)
provides = (Llm,)

E = TypeVar("E", bound=Event)


class Settings(Table, frozen=True):
    log: str
    subagents: tuple[str, ...] = ()
    """More logs. A subagent gets the replies of the one that begins with its task."""
    pause: float = 0
    """Seconds between words."""


class RecordedModel(Llm):
    def __init__(self, session: Session, settings: Settings) -> None:
        self._session, self._settings = session, settings
        self._replies: deque[AssistantMessage] | None = None

    def info(self, model: str) -> ModelInfo:
        return ModelInfo(images=True)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        check_logged(request)
        if isinstance(aside := self._session.records[-1].event, AsideSent):
            if not (replies := self._asides[_system_prompt(aside.prefix)]):
                raise ModelError(f"{self._settings.log} holds no reply to this side request.")
            return Reply(replies.popleft())
        if self._replies is None:
            self._replies = deque(reply.message for reply in _recorded(self._log(), Replied))
        if not self._replies:
            raise ModelError(f"{self._settings.log} holds no more replies.")
        message = self._replies.popleft()
        for word in re.findall(r"\s*\S+\s*", message.text):
            await on_chunk(Chunk(word))
            await anyio.sleep(self._settings.pause)
        return Reply(message)

    @cached_property
    def _asides(self) -> defaultdict[str | None, deque[AssistantMessage]]:
        """The recorded replies to side requests, by system prompt, since a replay may skip some."""
        log = self._log()
        purposes = {sent.hash: _system_prompt(sent.prefix) for sent in _recorded(log, AsideSent)}
        replies: defaultdict[str | None, deque[AssistantMessage]] = defaultdict(deque)
        for reply in _recorded(log, AsideReplied):
            replies[purposes[reply.hash]].append(reply.message)
        return replies

    def _log(self) -> str:
        if not self._session.is_subagent:
            return self._settings.log
        for log in self._settings.subagents:
            if _recorded(log, Prompted)[:1] == self._session.all(Prompted)[:1]:
                return log
        raise ModelError("No subagent with this task was recorded.")


def _system_prompt(prefix: Prefix | None) -> str | None:
    return prefix.system if prefix else None


def _recorded(log: str, kind: type[E]) -> list[E]:
    lines = map(json.loads, Path(log).read_bytes().splitlines())
    return [msgspec.convert(line["data"], kind) for line in lines if line.get("type") == kind.type]


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(Llm, RecordedModel(ctx[Session], settings))
