"""What another agent reports and asks, as events and questions of our own session.

As with our own subagents, each call is a line of progress, and one that asks, edits or runs a
command also gets a card.
"""

import json

import anyio

from dsh_acp.kernel import Context
from dsh_acp.lib.mode import mode_of
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Diff, ToolCalled, ToolFinished, ToolOutput, ToolStarted
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import Text, new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.user import Answer, Unanswered, User

MAX_RESULT_CHARACTERS = 10_000

_CHANGING = ("edit", "delete", "move", "execute")
_ANSWERS = ("allow_once", "allow_always", "reject_once", "reject_always")


class Mirror:
    def __init__(self, ctx: Context, agent: str, call_id: str) -> None:
        self._ctx, self._session, self._agent, self._call_id = ctx, ctx[Session], agent, call_id
        self._words: list[str] = []
        self._calls: dict[str, Json] = {}
        self._cards: dict[str, ToolCalled] = {}
        self._listed: set[str] = set()
        self._questions: set[anyio.CancelScope] = set()

    def update(self, update: Json) -> None:
        match update:
            case {"_meta": {"dsh-acp/footnote": True}}:
                pass  # another dsh-acp's closing line, which is no part of its answer
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._words.append(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(id)}:
                call = self._merge(update)
                # An agent may fill in a call bit by bit while it is pending.
                if call.get("status", "pending") != "pending":
                    self._list(call)
                if call.get("status") in ("completed", "failed"):
                    if id in self._cards or call.get("kind") in _CHANGING:
                        self._finish(call)
                    del self._calls[id]

    def take_answer(self) -> str:
        """The text that the other agent has sent since its last tool call."""
        words, self._words = self._words, []
        return redact("".join(words).strip())

    async def ask(self, about: Json, options: list[Json]) -> str | None:
        call = self._merge(about)
        self._list(call)
        card, offered = self._card(call), dict[str, Json]()
        for option in sorted(options, key=lambda option: _ANSWERS.index(option["kind"])):
            # Our front ends know an answer by its kind.
            kind = option["kind"]
            offered[f"{kind}_{len(offered)}" if kind in offered else kind] = option
        choice = "allow_once"
        if mode_of(self._ctx) != "full-access" or choice not in offered:
            answers = [Answer(id, str(o["name"]), o["kind"]) for id, o in offered.items()]
            choice = await self._put(card, answers)
        if choice.startswith("allow"):
            self._session.append(ToolStarted(card.id))
        return offered[choice]["optionId"] if choice in offered else None

    def dismiss_questions(self) -> None:
        for question in self._questions:
            question.cancel()

    def close(self) -> None:
        for card in self._cards.values():
            if stopped := self._session.transcript.stopping(card.id):
                self._session.append(stopped)

    async def _put(self, card: ToolCalled, answers: list[Answer]) -> str:
        note = f"Asked by the agent {code(self._agent)}, which has no sandbox of ours."
        with anyio.CancelScope() as question:
            self._questions.add(question)
            try:
                return await self._ctx[User].choose(card, answers, note) or ""
            except Unanswered:
                return "reject_once"
            finally:
                self._questions.remove(question)
        return ""

    def _merge(self, update: Json) -> Json:
        call = self._calls.setdefault(update["toolCallId"], {})
        call |= {key: value for key, value in update.items() if value is not None}
        if diffs := [item for item in update.get("content") or () if item.get("type") == "diff"]:
            call["diffs"] = diffs
        return call

    def _list(self, call: Json) -> None:
        if call["toolCallId"] not in self._listed:
            self._listed.add(call["toolCallId"])
            lines = filter(None, (self.take_answer(), _title(call)))
            self._session.append(ToolOutput(self._call_id, "".join(f"{n}\n" for n in lines)))

    def _card(self, call: Json) -> ToolCalled:
        if call["toolCallId"] not in self._cards:
            diffs = tuple(
                Diff(self._local(diff["path"]), diff.get("oldText"), str(diff["newText"]))
                for diff in call.get("diffs", ())
            )
            given = "" if diffs else call.get("rawInput")
            card = self._cards[call["toolCallId"]] = ToolCalled(
                new_call_id(),
                self._agent,
                _title(call),
                call["kind"] if call.get("kind") in (*_CHANGING, "read", "fetch") else "other",
                parent=self._call_id,
                diffs=diffs,
                detail=block(json.dumps(given, indent=1), "json") if given else "",
            )
            self._session.append(card)
        return self._cards[call["toolCallId"]]

    def _finish(self, call: Json) -> None:
        card, items = self._card(call), call.get("content") or ()
        text = "\n".join(str(item.get("content", {}).get("text", "")) for item in items).strip()
        result = Text(redact(text)[:MAX_RESULT_CHARACTERS])
        self._session.append(ToolFinished(card.id, (result,), call["status"] == "failed"))
        del self._cards[call["toolCallId"]]

    def _local(self, name: str) -> str:
        return str(self._session.local(self._session.path(name)))


def _title(call: Json) -> str:
    return str(call.get("title") or "A tool call")
