"""Runs a prompt that begins with a known `/name` as that command."""

import inspect
import re
from collections.abc import Callable, Mapping

from anyio.lowlevel import checkpoint

from dsh_acp.kernel import Context, Failure, Next, Registry
from dsh_acp.seams.agent import InputClosed, Submit
from dsh_acp.seams.commands import (
    Commands,
    CommandsChanged,
    Expansion,
    FindCommands,
    Handler,
    SlashCommand,
)
from dsh_acp.seams.events import Answered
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
        def decorate(run: Handler) -> Handler:
            self.register(ctx, SlashCommand(run.__name__, inspect.getdoc(run) or "", run, hint))
            return run

        return decorate

    def register(self, ctx: Context, command: SlashCommand) -> None:
        ctx.effect(lambda: ctx.emit(CommandsChanged()))
        self._commands.add(ctx, command.name, command)
        ctx.emit(CommandsChanged())


def apply(ctx: Context) -> None:
    commands = CommandTable()
    ctx.provide(Commands, commands)
    transcript = ctx[Session].transcript
    # A command that Stop or a kill overtook must not run at some later prompt: it may be /undo.
    overtaken = [] if transcript.in_turn else list(transcript.prompts)

    @ctx.on(InputClosed)
    def note_overtaken(_: InputClosed) -> None:
        overtaken[:] = transcript.prompts

    @ctx.wrap(Submit)
    async def run_command(point: Submit, next: Next[None]) -> None:
        typed = re.fullmatch(r"/(\S+)\s*(.*)", point.prompt.typed.strip(), re.DOTALL)
        if not typed:
            return await next()
        await ctx.run(FindCommands(), checkpoint)
        command = commands.offered.get(typed[1]) or commands.offered.get(typed[1].lower())
        if not command:
            return await next()
        try:
            if any(prompt is point.prompt for prompt in overtaken):
                raise Failure(f"Your earlier `/{command.name}` was stopped, and is not run now.")
            outcome = await command.run(typed[2])
        except Failure as failure:
            outcome = str(failure)
        if isinstance(outcome, Expansion):
            attached = (part for part in point.content if part != Text(point.prompt.typed))
            point.content = (*attached, Text(outcome.text))
            await next()
        elif outcome:
            ctx[Session].append(Answered(outcome))
        return None
