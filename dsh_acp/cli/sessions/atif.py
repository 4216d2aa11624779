"""A session in the Agent Trajectory Interchange Format, which Harbor reads.

It holds every step that was taken, also those that a rewind took back, since they were paid for.
"""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from dsh_acp import __version__
from dsh_acp.lib.outline import plain
from dsh_acp.seams import events
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Record
from dsh_acp.seams.messages import AssistantMessage, Prefix, ToolCall
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession
from dsh_acp.seams.turns import accepted_prompts


def render(sessions: Sessions, id: str) -> str:
    return json.dumps(_Trajectory(sessions, id).whole(), indent=2) + "\n"


class _Trajectory:
    def __init__(self, sessions: Sessions, id: str) -> None:
        self._sessions, self._id = sessions, id
        self._steps: list[Json] = []
        self._results: dict[str, Json] = {}
        """For each call of the model's, and each call made inside it, where its result goes."""
        self._children: dict[str, Json] = {}
        self._notes: list[str] = []
        self._prefix: Prefix | None = None
        self._usage: list[events.Usage] = []
        self._last_reply: Json = {}
        records = sessions.read(id)[1]
        self._prompts = accepted_prompts(records)
        for record in records:
            self._follow(record)

    def whole(self) -> Json:
        tools = self._prefix.tools if self._prefix else ()
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in tools
        )
        definitions = [{"type": "function", "function": function} for function in functions]
        model = next((step["model_name"] for step in self._steps if "model_name" in step), None)
        agent = {"name": "dsh-acp", "version": __version__, "model_name": model}
        steps = self._steps or [{"step_id": 1, "source": "system", "message": "Nothing was sent."}]
        totals = {f"total_{name}": value for name, value in _metrics(self._usage).items()}
        return _without_empty(
            schema_version="ATIF-v1.7",
            session_id=self._id,
            trajectory_id=self._id,
            agent=_without_empty(**agent, tool_definitions=definitions),
            steps=steps,
            notes=" ".join(self._notes),
            final_metrics=totals | {"total_steps": len(steps)},
            subagent_trajectories=list(self._children.values()),
        )

    def _follow(self, record: Record) -> None:
        match event := record.event:
            case events.PrefixSet(prefix):
                self._prefix = prefix
                self._add(record, "system", prefix.system)
            case events.PrefixReset():
                self._prefix = event.prefix or self._prefix
                self._add(record, "system", f"The context was reset: {event.reason}")
            case events.PromptAccepted(content):
                self._add(record, "user", plain(content or self._prompts[record.seq].content))
            case events.Usage():
                self._spent(event)
            case events.Replied(message):
                self._reply(record, message)
            case events.ToolCalled() if event.parent in self._results:
                self._results[event.id] = self._results[event.parent]
            case events.ToolFinished() if event.id in self._results:
                result = self._results[event.id]
                if result["source_call_id"] == event.id:
                    result["content"] = plain(event.content)
            case events.SubagentChanged():
                self._subagent(event)
            case _:
                reminder = event if isinstance(event, events.Reminder) else event.for_model()
                if reminder:
                    self._add(record, "system", reminder.text)

    def _add(self, record: Record, source: str, message: str) -> Json:
        time = datetime.fromtimestamp(record.time / 1000, UTC).isoformat()
        step = {"step_id": len(self._steps) + 1, "timestamp": time, "source": source}
        self._steps.append(step | {"message": message})
        return self._steps[-1]

    def _reply(self, record: Record, message: AssistantMessage) -> None:
        results = [{"source_call_id": call.id} for call in message.calls]
        self._results.update({result["source_call_id"]: result for result in results})
        self._last_reply = self._add(record, "agent", message.text)
        self._last_reply |= _without_empty(
            model_name=message.model,
            reasoning_content=message.reasoning,
            tool_calls=list(map(_call, message.calls)),
            observation={"results": results} if results else None,
        )

    def _spent(self, usage: events.Usage) -> None:
        self._usage.append(usage)
        if not usage.aside:
            self._last_reply["metrics"] = _metrics([usage])

    def _subagent(self, event: events.SubagentChanged) -> None:
        if event.ended is not None:
            return
        try:
            if event.session not in self._children:
                self._children[event.session] = _Trajectory(self._sessions, event.session).whole()
        except NoSuchSession:
            self._notes.append(f"The log of the subagent {event.session} is gone.")
            return
        if event.call_id in self._results:
            references = self._results[event.call_id].setdefault("subagent_trajectory_ref", [])
            references.append({"trajectory_id": event.session})


def _call(call: ToolCall) -> Json:
    try:
        arguments = json.loads(call.arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        arguments = None
    described = {"tool_call_id": call.id, "function_name": call.name}
    if isinstance(arguments, dict):
        return described | {"arguments": arguments}
    return described | {"arguments": {}, "extra": {"as_written": call.arguments}}


def _metrics(usages: Sequence[events.Usage]) -> Json:
    if not usages:
        return {}
    metrics: Json = {
        "prompt_tokens": sum(usage.input for usage in usages),
        "completion_tokens": sum(usage.output for usage in usages),
        "cached_tokens": sum(usage.cached for usage in usages),
    }
    costs = [usage.cost for usage in usages if usage.cost is not None]
    if len(costs) == len(usages):  # a part of the cost would pass for the whole
        metrics["cost_usd"] = sum(costs)
    return metrics


def _without_empty(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
