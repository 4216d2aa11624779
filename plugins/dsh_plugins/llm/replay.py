"""A scripted model: it gives the replies that a session log recorded, in order."""

import json
import re
from collections import deque
from pathlib import Path

import anyio
import msgspec

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.events import Chunk, Replied
from dsh_acp.seams.llm import Llm, ModelError, ModelInfo, OnChunk, Reply
from dsh_acp.seams.messages import AssistantMessage, Request

provides = (Llm,)


class Settings(Table, frozen=True):
    log: str
    pause: float = 0
    """Seconds between words."""


class RecordedModel(Llm):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._replies: deque[AssistantMessage] | None = None

    def info(self, model: str) -> ModelInfo:
        return ModelInfo(images=True)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        if self._replies is None:
            self._replies = _recorded(Path(self._settings.log))
        if not self._replies:
            raise ModelError(f"{self._settings.log} holds no more replies.")
        message = self._replies.popleft()
        for word in re.findall(r"\s*\S+\s*", message.text):
            await on_chunk(Chunk(word))
            await anyio.sleep(self._settings.pause)
        return Reply(message)


def _recorded(log: Path) -> deque[AssistantMessage]:
    lines = map(json.loads, log.read_bytes().splitlines())
    replies = (line["data"] for line in lines if line.get("type") == Replied.type)
    return deque(msgspec.convert(data, Replied).message for data in replies)


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(Llm, RecordedModel(settings))
