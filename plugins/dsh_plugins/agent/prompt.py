"""Puts the system prompt, the tool list and the standing facts into the log."""

import inspect
from collections.abc import Iterator

from dsh_acp.kernel import Context, Failure, Registry, Table
from dsh_acp.lib.secrets.events import masked
from dsh_acp.lib.setup_files import Complaints
from dsh_acp.seams.events import PrefixReset, PrefixSet, Reminder
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Prefix, ToolSpec
from dsh_acp.seams.prompt import Assemble, Fact, Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

needs = (Session, Tools)
provides = (Prompt,)


class Settings(Table, frozen=True):
    facts: bool = True


class LoggedPrompt(Prompt):
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._settings = ctx, settings
        self._sections: Registry[str] = Registry()
        self._facts: Registry[Fact] = Registry()
        self._complaints = Complaints(ctx[Session])

    def section(self, ctx: Context, name: str, text: str) -> None:
        self._sections.add(ctx, name, text.strip())

    def fact(self, ctx: Context, name: str, current: Fact) -> None:
        if self._settings.facts:
            self._facts.add(ctx, name, current)

    async def assemble(self) -> None:
        session = self._ctx[Session]
        point = Assemble()
        prefix = await self._ctx.run(point, lambda: self._prefix(point))
        logged = session.transcript.prefix
        if logged is None:
            session.append(PrefixSet(prefix))
        elif prefix != logged and masked(prefix) != logged:
            changed = "tools" if prefix.tools != logged.tools else "system prompt"
            session.append(PrefixReset(f"the {changed} changed", prefix))
        for name, current in list(self._facts.items()):
            try:
                told = current()
                text = await told if inspect.isawaitable(told) else told
            except ConnectionError:  # a target is out of reach, which its tools will report
                continue
            except Exception as error:
                self._leave_out(f"The fact `{name}`", error)
                continue
            if text and not session.transcript.has_told(Reminder(name, text)):
                session.append(Reminder(name, text))

    async def _prefix(self, point: Assemble) -> Prefix:
        tools = (tool for tool in self._specs() if all(keep(tool.name) for keep in point.filters))
        return Prefix("\n\n".join(self._sections.values()), tuple(tools))

    def _specs(self) -> Iterator[ToolSpec]:
        for name, tool in self._ctx[Tools].offered.items():
            try:
                yield tool.spec()
            except Exception as error:
                self._leave_out(f"The tool `{name}`", error)

    def _leave_out(self, what: str, error: Exception) -> None:
        """Warn that a part of the prompt is left out.

        One plugin's mistake must not fail every request.
        """
        self._complaints.tell(f"{what} is left out: {code(str(Failure.of(error)))}")


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(Prompt, LoggedPrompt(ctx, settings))
