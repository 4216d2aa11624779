"""What compaction may not lose: the user's words, pinned results, and subagents' reports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dsh_acp.seams.events import PINNED, Pinned, ToolCalled
from dsh_acp.seams.messages import Message, Text, ToolMessage, UserMessage
from dsh_acp.seams.session import Session


class Pins:
    """The model sees only the outermost call, so a call inside another counts as that one."""

    def __init__(self, session: Session) -> None:
        outermost: dict[str, str] = {}
        for call in session.all(ToolCalled):
            outermost[call.id] = outermost.get(call.parent or call.id, call.id)
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        for pin in session.all(Pinned):
            self._texts[outermost.get(pin.call, pin.call)].append(pin.text)
        self._reports = {outermost[c.id] for c in session.all(ToolCalled) if c.name == "subagent"}

    def of(self, result: ToolMessage) -> tuple[Text, ...]:
        return tuple(map(Text, self._texts.get(result.call_id, ())))

    def is_report(self, result: ToolMessage) -> bool:
        """Whether a subagent wrote it. Making that call again would cost all of its work."""
        return result.call_id in self._reports

    def verbatim(self, messages: Sequence[Message]) -> list[Message]:
        """What stays of these messages, in order, so that a later decision still comes last."""
        found = list(self._candidates(messages))
        last = {message.content: index for index, message in enumerate(found)}
        return [m for index, m in enumerate(found) if not m.source or last[m.content] == index]

    def _candidates(self, messages: Sequence[Message]) -> Iterator[UserMessage]:
        for message in messages:
            if isinstance(message, UserMessage) and message.source in ("", PINNED):
                yield message
            elif isinstance(message, ToolMessage):
                for pin in self.of(message):
                    text = f"<system-reminder>\nFrom earlier:\n{pin.text}\n</system-reminder>"
                    yield UserMessage((Text(text),), PINNED)
