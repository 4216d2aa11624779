"""Puts the system prompt, the tool list and the standing facts into the log."""

from dsh_acp.kernel import Context, Registry, Table
from dsh_acp.seams.events import PrefixReset, PrefixSet, Reminder
from dsh_acp.seams.messages import Prefix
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

    def section(self, ctx: Context, name: str, text: str) -> None:
        self._sections.add(ctx, name, text.strip())

    def fact(self, ctx: Context, name: str, current: Fact) -> None:
        if self._settings.facts:
            self._facts.add(ctx, name, current)

    async def assemble(self) -> None:
        session = self._ctx[Session]
        prefix, logged = await self._ctx.run(Assemble(), self._prefix), session.transcript.prefix
        if logged is None:
            session.append(PrefixSet(prefix))
        elif prefix != logged:
            changed = "tools" if prefix.tools != logged.tools else "system prompt"
            session.append(PrefixReset(f"the {changed} changed", prefix))
        for name, current in list(self._facts.items()):
            try:
                text = await current()
            except ConnectionError:  # a target is out of reach, which its tools will report
                continue
            if text and not session.transcript.has_told(reminder := Reminder(name, text)):
                session.append(reminder)

    async def _prefix(self) -> Prefix:
        tools = tuple(tool.spec() for tool in self._ctx[Tools].offered.values())
        return Prefix("\n\n".join(self._sections.values()), tools)


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(Prompt, LoggedPrompt(ctx, settings))
