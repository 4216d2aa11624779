"""`/goal`: an objective that the agent pursues round after round, inside the open prompt.

It is met when the model says so and its checks do not fail.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta, structs

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.seams.agent import TurnStopping
from dsh_acp.seams.checks import Check, Checks
from dsh_acp.seams.commands import Commands, Expansion
from dsh_acp.seams.events import (
    Event,
    Notice,
    PromptAccepted,
    PromptDismissed,
    Reminder,
    TurnEnded,
    Unfinished,
)
from dsh_acp.seams.markdown import code
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, ToolError, Tools

needs = (Session, Tools, Prompt, Commands)
wants = (Checks,)

NOT_OBJECTIVES = ("pause", "stop", "cancel", "off", "reset", "none", "status", "show", "help")
"""Guesses at a subcommand. As an objective, one would replace the goal and pay for every round."""

Status = Literal["active", "paused", "complete", "blocked", "out of rounds", "cleared"]


class Settings(Table, frozen=True):
    rounds: Annotated[int, Meta(ge=1)] = 25


class Goal(Event, frozen=True):
    type = "goal/set"
    objective: str
    status: Status
    round: int
    command: str = ""
    """The check that the user gave, or `off`."""
    checks: tuple[Check, ...] = ()
    """Chosen when the goal is set, so that the model cannot pick easier ones."""
    is_checked: bool = False
    """Whether it is complete because those passed."""

    def for_editor(self) -> Notice:
        state = f"round {self.round}" if self.status == "active" else self.status
        if self.status == "complete":
            state += ", and its checks pass" if self.is_checked else ", on the model's word alone"
        text = f"Goal, {state}: {self.objective}"
        if self.status == "active" and self.round == 1 and self.checks:
            text += f" (checked with {_commands(self)})"
        if self.status in ("paused", "blocked", "out of rounds"):
            text += " (`/goal resume` goes on)"
        return Notice(text)


def _commands(goal: Goal) -> str:
    return ", ".join(code(check.command) for check in goal.checks)


async def _new_goal(text: str, checks: Checks | None) -> Goal:
    objective, *given = re.split(r"(?:^|\s+)--check(?:\s+|=|$)", text, maxsplit=1)
    if not given:
        return Goal(text, "active", 1, checks=tuple(await checks.find()) if checks else ())
    command = re.sub(r"""^(['"`])((?:(?!\1).)*)\1$""", r"\2", given[0]).strip()
    if not command or (command.lower() == "off" and not objective):
        raise Failure("Write `/goal OBJECTIVE --check COMMAND`, or end it with `--check off`.")
    if command.lower() == "off":
        return Goal(objective, "active", 1, "off")
    if checks is None:
        raise Failure("A goal's check needs the row `checks`, which is not running.")
    objective = objective or f"Make {code(command)} pass"
    return Goal(objective, "active", 1, command, (Check(command),))


async def _passes_its_checks(goal: Goal, checks: Checks | None, call: str) -> bool:
    """True if the checks passed, and False if the goal may close unchecked.

    Raises `ToolError` if the goal must stay open.
    """
    if goal.command == "off" or (checks is None and not goal.checks):
        return False
    if checks is None:
        raise ToolError("The goal's checks cannot be run. Close it as blocked.")
    if not (wanted := goal.checks or await checks.find()):  # a new project may have some by now
        return False
    checked = await checks.run(wanted, call)
    # Checks that were only found, and cannot run, must not hold up a goal for ever.
    if checked.verdict == "failed" or (checked.verdict == "unknown" and goal.command):
        advice = "Go on until it passes, or close it as blocked."
        raise ToolError(f"The goal is not met. {advice}\n\n{checks.report(checked)}")
    return checked.verdict == "passed"


def apply(ctx: Context, settings: Settings) -> None:
    session = ctx[Session]

    proposed: list[Goal] = []  # until its prompt is accepted, since a hook may block that

    @ctx.on(PromptAccepted)
    def take_up(_: PromptAccepted) -> None:
        while proposed:
            session.append(proposed.pop())

    ctx.on(PromptDismissed)(lambda _: proposed.clear())
    ctx.on(TurnEnded)(lambda _: proposed.clear())

    def active() -> Goal | None:
        goal = session.last(Goal)
        return goal if goal and goal.status == "active" else None

    async def standing_goal() -> str | None:
        if (goal := session.last(Goal)) is None:
            return None
        if goal.status != "active":
            return f"The goal is now {goal.status}. Do not pursue it unless asked."
        condition = f" It is not met unless these pass: {_commands(goal)}." if goal.checks else ""
        return (
            f"Your goal: {goal.objective}\nWork until you have checked that it is met, or cannot "
            f"go on without the user. Then call update_goal.{condition}"
        )

    ctx[Prompt].fact(ctx, "goal", standing_goal)

    @ctx[Commands].add(ctx, hint="objective [--check command], resume or clear")
    async def goal(text: str) -> str | Expansion | None:
        """Set an objective to pursue until it is done"""
        last = session.last(Goal)
        if text.lower() in NOT_OBJECTIVES:
            raise Failure(
                "The Stop button pauses a goal. Type `/goal`, `/goal resume` or `/goal clear`."
            )
        if text.lower() not in ("", "resume", "clear"):
            proposed.append(await _new_goal(text, ctx.get(Checks)))
            return Expansion(proposed[-1].objective)
        if last is None or last.status == "cleared":
            return "There is no goal. Set one with `/goal OBJECTIVE`."
        if text.lower() == "resume":
            proposed.append(structs.replace(last, status="active", round=1, is_checked=False))
            return Expansion("Go on with the goal.")
        if text:
            session.append(structs.replace(last, status="cleared"))
            return None
        return last.for_editor().text

    @ctx[Tools].add(ctx, kind="think")
    async def update_goal(call: Call, status: Literal["complete", "blocked"]) -> Intent:
        """End the goal that the user set with /goal."""

        async def run() -> str:
            if (goal := active()) is None:
                raise ToolError("No goal is active.")
            is_checked = status == "complete" and await _passes_its_checks(
                goal, ctx.get(Checks), call.id
            )
            session.append(structs.replace(goal, status=status, is_checked=is_checked))
            if status == "blocked":
                session.append(Unfinished("blocked"))
            return "Noted. Tell the user where things stand."

        return Intent("Close the goal", run, alone=True)

    @ctx.wrap(TurnStopping)
    async def next_round(stopping: TurnStopping, next: Next[None]) -> None:
        await next()
        transcript = session.transcript
        goes_on = transcript.awaits_reply or transcript.prompts
        goal = active()
        if goal is None or not stopping.steps or goes_on:
            return
        if goal.round >= settings.rounds:
            session.append(structs.replace(goal, status="out of rounds"))
            session.append(Unfinished("max_rounds"))
        else:
            session.append(structs.replace(goal, round=goal.round + 1))
            text = f"Round {goal.round + 1} of {settings.rounds}. The goal is still open: go on."
            session.append(Reminder("goal round", text, wakes=True))

    @ctx.on(TurnEnded)
    def pause_on_stop(end: TurnEnded) -> None:
        if end.reason == "cancelled" and (goal := active()):
            session.append(structs.replace(goal, status="paused"))
