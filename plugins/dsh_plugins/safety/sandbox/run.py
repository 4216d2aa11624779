"""One allowed command, from its start until the last of its programs has ended."""

import os
import re
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import home
from dsh_acp.lib.shell import Line, SimpleCommand, parse
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Command
from dsh_plugins.safety.sandbox import mentions
from dsh_plugins.safety.sandbox.plan import Plan

MAX_NAME = 30
"""An editor cuts a title at about 70 characters, and what the command wants comes last."""


class Run:
    def __init__(self, call: Call, command: Command, terms: Terms) -> None:
        self.call, self.command, self.terms = call, command, terms
        self.plan: Plan | None = None
        self.pid: int | None = None
        self.has_returned = False
        """Whether its call has its result. What still runs is then a job, or a persistent shell."""
        self.notes: list[str] = []
        """For the model."""
        self.status: int | None = None
        self.home: Path | None = None
        """The private home, if that is what `~` means to it."""
        self.replaced: list[str] = []
        """The user's configs that were put back in the private home before it ran."""
        self.refused_ports: set[int] = set()

    @property
    def name(self) -> str:
        """The command, short enough for a title."""
        first, _, rest = self.command.line.strip().partition("\n")
        return code(f"{first[:MAX_NAME]}…" if rest or len(first) > MAX_NAME else first)

    @property
    def commands(self) -> tuple[SimpleCommand, ...]:
        return self._line.commands

    @property
    def goes_on(self) -> bool:
        """Whether this run may leave a server running beside the commands after it."""
        return self.command.is_job or self._line.backgrounds

    @cached_property
    def paths_under_tilde(self) -> list[Path]:
        """What the line names by `~` or `$HOME`, as paths of the user's own home."""
        if not re.search(r"(?<![\w/])~(?![\w~])|\$\{?HOME\b", self.command.line):
            return []
        # From the root, no relative word leads into the home.
        named = (path for each in self.commands for path in mentions.in_command(each, Path("/")))
        return [path for path in named if home.parts_in_home(path) is not None]

    @cached_property
    def paths_named(self) -> list[Path]:
        workdir = self.command.workdir
        named = (path for each in self.commands for path in mentions.in_command(each, workdir))
        return [path for path in dict.fromkeys(named) if path not in self.paths_changed]

    @cached_property
    def paths_changed(self) -> list[Path]:
        workdir = self.command.workdir
        return [path for each in self.commands for path in mentions.changed_by(each, workdir)]

    def in_users_home(self, path: Path) -> Path:
        """The user's own file of that name, for one that the private home lacks."""
        if self.home and path.is_relative_to(self.home) and not os.path.exists(path):
            return Path(os.path.realpath(home.real_home() / path.relative_to(self.home)))
        return path

    def tell(self, ctx: Context, text: str) -> None:
        if self.has_returned:
            ctx[Session].append(Reminder("sandbox", f"About {self.name}: {text}"))
        else:
            self.notes.append(text)

    @cached_property
    def _line(self) -> Line:
        try:
            return parse(self.command.line)
        except Failure:
            return Line((), is_sure=False, backgrounds=False)

    def inner_call(self, name: str, arguments: Json) -> Call:
        """A call under this one, for asking about something more that the command needs."""
        return Call(new_call_id(), name, arguments, self.call.id)


# A tool starts its programs as it likes. Whatever it starts, also as a job, belongs to this run.
current: ContextVar[Run | None] = ContextVar("run", default=None)
