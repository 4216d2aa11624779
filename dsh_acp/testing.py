"""For plugin authors: a real session with your plugin in it, and a scripted model.

async with scripted_session(tmp_path, my_plugin) as agent:
    result = await agent.call("my_tool", text="hi")
"""

import json
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from dsh_acp.kernel import Failure, Plugin, Scope
from dsh_acp.sdk import AgentSession, Approver, open_session
from dsh_acp.seams.events import Chunk, ToolFinished
from dsh_acp.seams.llm import Llm, ModelInfo, OnChunk, Reply, check_logged
from dsh_acp.seams.messages import AssistantMessage, Request, ToolCall, new_call_id
from dsh_acp.seams.tools import Result

__all__ = ["ScriptedModel", "ScriptedSession", "scripted_session"]


class ScriptedModel(Llm):
    """Gives the replies queued in `replies`, and after those "Done."."""

    def __init__(self) -> None:
        self.replies: deque[str | ToolCall] = deque()
        self.requests: list[Request] = []

    def info(self, model: str) -> ModelInfo:
        return ModelInfo(images=True)

    async def complete(self, request: Request, on_chunk: OnChunk) -> Reply:
        check_logged(request)
        self.requests.append(request)
        reply = self.replies.popleft() if self.replies else "Done."
        if isinstance(reply, ToolCall):
            return Reply(AssistantMessage("scripted/model", calls=(reply,)))
        await on_chunk(Chunk(reply))
        return Reply(AssistantMessage("scripted/model", reply))


class ScriptedSession(AgentSession):
    def __init__(self, scope: Scope, model: ScriptedModel) -> None:
        super().__init__(scope)
        self.model = model

    async def call(self, tool: str, /, **arguments: object) -> Result:
        """Run a turn in which the model makes this call, and give what came of it."""
        call = ToolCall(new_call_id(), tool, json.dumps(arguments))
        self.model.replies.append(call)
        events = [event async for event in self.stream(f"Call {tool}.")]
        [result] = (e for e in events if isinstance(e, ToolFinished) and e.id == call.id)
        return Result(result.content, result.failed, result.exit_code, result.note)


@asynccontextmanager
async def scripted_session(
    cwd: Path,
    plugin: object,
    *,
    settings: dict[str, Any] | None = None,
    approve: Approver = lambda _: True,
) -> AsyncIterator[ScriptedSession]:
    """`plugin` is a module, or what `use` takes. The user's own config and keys play no part."""
    model = ScriptedModel()
    rows = {
        "models": {"enabled": False},
        "scripted-model": {"use": Plugin(lambda ctx: ctx.provide(Llm, model), provides=(Llm,))},
        "under-test": {"use": plugin, **(settings or {})},
    }
    with tempfile.TemporaryDirectory() as home:
        opening = open_session(cwd, approve=approve, config={"plugins": rows}, home=Path(home))
        async with opening as agent:
            if problem := agent.scope.mounts["under-test"].problem:
                raise Failure(problem)
            yield ScriptedSession(agent.scope, model)
