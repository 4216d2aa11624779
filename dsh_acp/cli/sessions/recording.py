"""What a replay needs of a session: its replies, and which calls ran with what result."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dsh_acp.seams import events
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.records import to_line
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import NoSuchSession
from dsh_acp.seams.turns import standing

# These need the user, or what the user typed, and change nothing in the workspace.
TALK = ("ask_user_question", "exit_plan_mode", "update_goal", "memory")
# Not in the middle of `src/app`, but after an escaped newline or an option such as `-I`.
_PATH_BEGINS = r"(?:(?<![\w.])|(?<=\\[nt])|(?<=-\w))"


class Recording:
    """What stands of a session and its subagents."""

    def __init__(self, sessions: Sessions, id: str) -> None:
        self.header, self.records = sessions.read(id)
        stands = standing(self.records)
        self.logs = [[record.event for record in self.records if record.seq in stands]]
        for log in self.logs:
            for event in log:
                if isinstance(event, events.SubagentChanged) and not event.ended:
                    with suppress(NoSuchSession):
                        self.logs.append([r.event for r in sessions.read(event.session)[1]])
        everything = [event for log in self.logs for event in log]
        cards = [e for e in everything if isinstance(e, events.ToolCalled)]
        self.titles = {card.id: card.title for card in cards}
        self.names = {card.id: card.name for card in cards}
        self._workspace_names = _workspace_names(self.header.cwd, cards)
        self.results = {e.id: e for e in everything if isinstance(e, events.ToolFinished)}
        started = {e.id for e in everything if isinstance(e, events.ToolStarted)}
        started -= {card.id for card in cards if card.name in TALK}
        self.ran = {
            id for id, result in self.results.items() if id in started and not result.stopped
        }
        replies = (e.message for e in everything if isinstance(e, events.Replied))
        self.calls = [call.id for message in replies for call in message.calls]

    def scripts(self, workspace: Path) -> Iterator[bytes]:
        """The prompts and replies of each log, as if they had been about another workspace."""
        for log in self.logs:
            yield self.moved(_script(log).decode(), str(workspace), _as_in_json).encode()

    def moved(self, text: str, to: str, spell: Callable[[str], str] = str) -> str:
        """The text with the recorded workspace's path replaced by `to`."""
        names = "|".join(re.escape(spell(name)) for name in self._workspace_names)
        return re.sub(rf"{_PATH_BEGINS}(?:{names})(?![\w-])", lambda _: spell(to), text)

    def prompts(self) -> Iterator[str]:
        """The prompt that each reply answered, one for each reply."""
        prompt = ""
        for event in self.logs[0]:
            if isinstance(event, events.Prompted):
                prompt = text_of(event.content)
            elif isinstance(event, events.Replied):
                yield prompt


def _script(log: Sequence[Event]) -> bytes:
    kinds = (events.Prompted, events.Replied, events.AsideSent, events.AsideReplied)
    said = (event for event in log if isinstance(event, kinds))
    return b"".join(encode(to_line(Record(0, 0, event))) + b"\n" for event in said)


def _workspace_names(workspace: str, cards: Sequence[events.ToolCalled]) -> list[str]:
    """The workspace's names, longest first. The editor may have opened it through a link."""
    paths = {Path(at.path) for card in cards for at in card.locations}
    paths |= {Path(card.workdir) for card in cards if card.workdir}
    folders = {str(folder) for path in paths for folder in (path, *path.parents)}
    names = {workspace, *(name for name in folders if os.path.realpath(name) == workspace)}
    return sorted(names, key=len, reverse=True)


def _as_in_json(text: str) -> str:
    return encode(text)[1:-1].decode()
