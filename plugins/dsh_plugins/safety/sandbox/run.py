"""One allowed command, from its start until the last of its programs has ended."""

from contextvars import ContextVar

from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.tools import Call, Command
from dsh_plugins.safety.sandbox.plan import Plan

MAX_NAME = 30
"""An editor cuts a title at about 70 characters, and what the command wants comes last."""


class Run:
    def __init__(self, call: Call, command: Command, terms: Terms) -> None:
        self.call, self.command, self.terms = call, command, terms
        self.plan: Plan | None = None
        self.pid: int | None = None
        self.has_returned = False
        """Whether its call has its result. What still runs is then a job, or a lasting shell."""
        self.notes: list[str] = []
        """For the model."""

    @property
    def name(self) -> str:
        """The command, short enough for a title."""
        first, _, rest = self.command.line.strip().partition("\n")
        return code(f"{first[:MAX_NAME]}…" if rest or len(first) > MAX_NAME else first)

    def inner_call(self, name: str, arguments: Json) -> Call:
        """For something more that the command turns out to need."""
        return Call(new_call_id(), name, arguments, self.call.id)


# A tool starts its programs as it likes. Whatever it starts, also as a job, belongs to this run.
current: ContextVar[Run | None] = ContextVar("run", default=None)
