"""Runs a prompt that begins with a known `/name` as that command. `!` stands for `/shell `."""

import inspect
import os
import re
from collections.abc import Callable, Mapping

import anyio

from dsh_acp.kernel import Context, Failure, Next, Registry
from dsh_acp.seams.agent import InputClosed, Submit, TurnStopping, WasTakenUp
from dsh_acp.seams.commands import (
    Commands,
    CommandsChanged,
    Expansion,
    FindCommands,
    Handler,
    SlashCommand,
)
from dsh_acp.seams.events import (
    Answered,
    Notice,
    PromptAccepted,
    Prompted,
    RequestSent,
    TurnStarted,
)
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session

needs = (Session,)
provides = (Commands,)


class CommandTable(Commands):
    def __init__(self) -> None:
        self._commands: Registry[SlashCommand] = Registry()

    @property
    def offered(self) -> Mapping[str, SlashCommand]:
        return self._commands

    def add(self, ctx: Context, *, hint: str = "") -> Callable[[Handler], Handler]:
        if not isinstance(ctx, Context):
            raise Failure("call `add` with the context: `@ctx[Commands].add(ctx)`.")

        def decorate(run: Handler) -> Handler:
            if not inspect.signature(run).parameters:
                raise Failure("a command takes the text after its name: `async def name(text)`.")
            self.register(ctx, SlashCommand(run.__name__, inspect.getdoc(run) or "", run, hint))
            return run

        return decorate

    def register(self, ctx: Context, command: SlashCommand) -> None:
        ctx.effect(lambda: ctx.emit(CommandsChanged()))
        self._commands.add(ctx, command.name, command)
        ctx.emit(CommandsChanged())

    def named(self, name: str) -> SlashCommand | None:
        return self._commands.get(name) or self._commands.get(name.lower())


class BesideTheTurn:
    """Runs the commands that do not wait for the running step. The turn waits for their answers,
    since editors drop what comes after it."""

    def __init__(self, ctx: Context, commands: CommandTable) -> None:
        self._ctx, self._session, self._commands = ctx, ctx[Session], commands
        self._taken: list[Prompted] = []
        self._running: dict[anyio.CancelScope, anyio.Event] = {}
        self._takes_input = self._session.transcript.in_turn
        ctx.on(TurnStarted)(self._open)
        ctx.on(Prompted)(self._start)
        ctx.on(InputClosed)(self._stop)
        ctx.on(WasTakenUp)(lambda asked: self.has_taken(asked.prompt))
        ctx.wrap(TurnStopping)(self._wait)

    def has_taken(self, prompt: Prompted) -> bool:
        return any(taken is prompt for taken in self._taken)

    def _start(self, prompt: Prompted) -> None:
        name, rest = _split(prompt)
        command = self._commands.named(name)
        if not (command and self._takes_input):
            return
        if command.when_idle and _is_at_work(self._session):
            self._taken.append(prompt)
            self._session.append(Answered(_at_work(command)))
        elif not command.at_once:
            text = f"`/{command.name}` waits until the step that is under way has ended."
            self._session.append(Notice(text))
        else:
            lifetime = anyio.CancelScope()
            self._taken.append(prompt)
            self._running[lifetime] = anyio.Event()
            self._ctx.spawn(self._run, command, rest, lifetime)

    async def _run(self, command: SlashCommand, rest: str, lifetime: anyio.CancelScope) -> None:
        try:
            with lifetime:
                outcome = await _outcome(command, rest)
                if isinstance(outcome, Answered):
                    self._session.append(outcome)
            if lifetime.cancelled_caught:
                self._session.append(Notice(f"`/{command.name}` was stopped with the turn."))
        finally:
            self._running.pop(lifetime).set()

    def _open(self, _: TurnStarted) -> None:
        self._takes_input = True

    def _stop(self, _: InputClosed) -> None:
        self._takes_input = False
        for lifetime in self._running:
            lifetime.cancel()

    async def _wait(self, _: TurnStopping, next: Next[None]) -> None:
        await next()
        for finished in list(self._running.values()):
            await finished.wait()


def apply(ctx: Context) -> None:
    commands, session = CommandTable(), ctx[Session]
    ctx.provide(Commands, commands)
    beside, transcript = BesideTheTurn(ctx, commands), session.transcript
    # A command that an error or a kill overtook must not run at a later prompt: it may be /undo.
    overtaken = [] if transcript.in_turn else list(transcript.prompts)

    @ctx.on(InputClosed)
    def note_overtaken(_: InputClosed) -> None:
        overtaken[:] = transcript.prompts

    @ctx.wrap(Submit, at="commands")
    async def run_command(point: Submit, next: Next[None]) -> None:
        name, rest = _split(point.prompt)
        if not name:
            return await next()
        if beside.has_taken(point.prompt):
            return None
        await ctx.collect(FindCommands())
        outcome: Answered | Expansion | None
        if not (command := commands.named(name)):
            is_slash = point.prompt.typed.lstrip().startswith("/")
            suggestion = _suggestion(name, rest, commands, session) if is_slash else ""
            if not suggestion:
                return await next()
            outcome = Answered(suggestion, failed=True)
        elif any(prompt is point.prompt for prompt in overtaken):
            outcome = Answered(f"Your earlier `/{command.name}` was stopped, and is not run now.")
        elif command.when_idle and _is_at_work(session):
            outcome = Answered(_at_work(command))
        else:
            outcome = await _outcome(command, rest)
        if isinstance(outcome, Expansion):
            attached = (part for part in point.content if part != Text(point.prompt.typed))
            point.content = (*attached, Text(outcome.text))
            await next()
        elif outcome:
            session.append(outcome)
        return None


def _is_at_work(session: Session) -> bool:
    """Whether the model has a part in the present turn."""
    for record in reversed(session.records):
        if isinstance(record.event, TurnStarted):
            break
        if isinstance(record.event, PromptAccepted | RequestSent):
            return True
    return False


def _at_work(command: SlashCommand) -> str:
    return f"The agent is at work. Stop it, or let it finish, and send `/{command.name}` again."


def _split(prompt: Prompted) -> tuple[str, str]:
    # `![` begins an image in Markdown, and `!!` is emphasis.
    if line := re.fullmatch(r"!(?![\[!])\s*(.*)", prompt.typed.strip(), re.DOTALL):
        return "shell", line[1]
    typed = re.fullmatch(r"/(\S+)\s*(.*)", prompt.typed.strip(), re.DOTALL)
    return (typed[1], typed[2]) if typed else ("", "")


async def _outcome(command: SlashCommand, rest: str) -> Answered | Expansion | None:
    try:
        answer = command.run(rest)
        outcome = await answer if inspect.isawaitable(answer) else answer
    except Failure as failure:
        return Answered(str(failure), failed=True)
    if isinstance(outcome, Expansion):
        return outcome
    return Answered(outcome) if outcome else None


def _suggestion(name: str, rest: str, commands: Commands, session: Session) -> str:
    """The answer to a mistyped command, or "" if the prompt may well begin with a path."""
    import difflib

    is_a_word = re.fullmatch(r"[\w:-]{1,64}", name)
    if not is_a_word or os.path.lexists(f"/{name}") or os.path.lexists(session.local_cwd / name):
        return ""
    near = [known for known in commands.offered if sorted(known) == sorted(name.lower())]
    cutoff = 0.8 if rest else 0.75  # `/checkout returns 500` is about a route, and not `/check`
    near += difflib.get_close_matches(name.lower(), commands.offered, n=1, cutoff=cutoff)
    if rest and not near:
        return ""
    advice = f"Did you mean `/{near[0]}`?" if near else "`/help` lists the commands."
    return f"There is no command `/{name}`. {advice} To send it to the model, begin with a word."
