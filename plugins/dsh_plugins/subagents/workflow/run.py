"""One run of a workflow. An agent that has been started finishes, even if the script fails."""

import hashlib
from functools import partial

import anyio
from anyio.abc import TaskGroup
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib.program_data import data_of
from dsh_acp.lib.wording import shortened
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.messages import Text, new_call_id
from dsh_acp.seams.scripts import Scripts
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate, Subagents
from dsh_acp.seams.tools import Call, Intent, Result, Tools
from dsh_plugins.subagents.workflow import record
from dsh_plugins.subagents.workflow.record import AgentEnded


class Run:
    def __init__(self, ctx: Context, call_id: str) -> None:
        self._ctx, self._session, self._id = ctx, ctx[Session], call_id
        self._reusable = record.reusable(self._session)
        self._reused = 0
        self._ends: dict[str, AgentEnded] = {}

    async def run(self, script: str) -> Result:
        try:
            async with anyio.create_task_group() as agents:
                functions = {"agent": partial(self._agent, agents)}
                result = await self._ctx[Scripts].run(script, functions)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await record.note_interruption(self._session, self._id)
            raise
        is_complete = not (result.failed or any(end.failed for end in self._ends.values()))
        record.note_end(self._session, self._id, is_complete=is_complete)
        notes = []
        if self._reused:
            notes.append(f"(Answers reused from the workflow that did not finish: {self._reused}.)")
        if not is_complete:
            notes.append(record.report(self._session, self._id, with_answers=result.failed))
        return structs.replace(result, content=(*result.content, *map(Text, filter(None, notes))))

    async def _agent(
        self,
        agents: TaskGroup,
        /,
        prompt: str,
        description: str = "",
        schema: Json | None = None,
        agent: str = "",
        isolation: str = "",
    ) -> object:
        title = description or shortened(prompt, 60)
        task = Delegate(new_call_id(), title, prompt, agent, isolation=isolation)
        key = hashlib.sha256(encode([prompt, schema, agent, isolation])).hexdigest()
        form = None
        if schema:
            from dsh_plugins.subagents.workflow.form import Form  # it loads jsonschema

            form = Form(schema)
            task.prompt, task.objection = f"{prompt}\n\n{form.instruction}", form.objection
        if earlier := self._reusable.get(key):
            self._reused += 1
            self._note(task, key, earlier.pop(0), failed=False)
        else:
            ended = anyio.Event()
            agents.start_soon(self._delegate, task, key, prompt, ended)
            await ended.wait()
        end = self._ends[task.call_id]
        if end.failed:
            raise RuntimeError(f"The subagent “{title}” did not finish: {end.text}")
        return form.parse(end.text) if form else end.text

    async def _delegate(self, task: Delegate, key: str, prompt: str, ended: anyio.Event) -> None:
        card = Call(task.call_id, "subagent", {"prompt": prompt}, parent=self._id)
        intent = Intent(f"Subagent: {task.description}", lambda: self._ctx[Subagents].run(task))
        text, failed = "It was stopped.", True
        try:
            result = await self._ctx[Tools].perform(card, "other", intent)
            text = result.text if result.failed else str((await data_of(result))[0])
            failed = result.failed or bool(task.objection and task.objection(text))
        except Exception as error:  # such as a schema's `$ref` that leads nowhere
            text = str(error)
        finally:
            self._note(task, key, text, failed=failed)
            ended.set()

    def _note(self, task: Delegate, key: str, text: str, *, failed: bool) -> None:
        end = self._ends[task.call_id] = AgentEnded(self._id, key, task.description, text, failed)
        self._session.append(end)
