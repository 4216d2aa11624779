"""`sessions rerun`: a recorded thread's prompts, for each model and preset, and one table."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path

import msgspec

from dsh_acp.acp.probe_session import probe_session, usable_model
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.sessions.attempt import Task, attempt, judge
from dsh_acp.cli.sessions.beginning import asks_in, commands_left_out, start_of
from dsh_acp.cli.sessions.recording import Recording
from dsh_acp.kernel import Failure, Layer, Scope
from dsh_acp.lib import git
from dsh_acp.lib.change_log import content_of
from dsh_acp.lib.runner import limits
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.lib.wording import shortened
from dsh_acp.seams import events
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checks import Check, Checked, Checks
from dsh_acp.seams.config import Config, Home, WorkspaceConfig
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.reruns import Attempt, AttemptBegan, Score, attempts
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import Store

COLUMNS = "Model,Preset,Run,Ended,Checks,Files,Lines,Steps,Refused,Tokens,Cost,Time,Session"
MAX_PROGRESS_CHARACTERS = 100


async def rerun(process: Scope, arguments: Namespace) -> None:
    if not all(map(str.strip, (*arguments.check, *arguments.model, *arguments.preset))):
        raise Failure("`--check`, `--model` and `--preset` cannot be empty.")
    task = await _task(process, arguments)
    choices = _choices(process, task.recording, arguments)
    for layers in choices:  # a misspelt model must not show only after others have been paid for
        opening = Opening(Path(task.recording.header.cwd), layers=layers)
        async with probe_session(process[Sessions], opening) as scope:
            usable_model(scope)
            await _require_a_sandbox(scope)
    commands = ", ".join(check.command for check in task.checks)
    _say(f"Checks: {commands}" if commands else "No check is known. Give one with `--check`.")
    progress = Progress(len(choices) * arguments.runs)
    try:
        with redirect_stdout(sys.stderr):  # what a plugin prints is no part of the table
            for run, layers in product(range(1, arguments.runs + 1), choices):
                await attempt(process, task, layers, run, progress.show)
    finally:  # after Ctrl-C too, the finished attempts are worth seeing
        made = [a for a in attempts(process[Store], task.original) if a.rerun == task.began]
        if arguments.json:
            print(encode(_as_json(task, made)).decode())
        elif made:
            print(harmless(_table(made)))


async def _require_a_sandbox(scope: Scope) -> None:
    """Refuse to go on unless a sandbox keeps the attempts' commands away from the user's files."""
    if (await scope[Processes].confinement()).level == "none":
        raise Failure("A rerun needs a sandbox, and there is none. See `dsh-acp doctor`.")
    boundary, workspace = scope[Boundary], scope[Opening].cwd
    top = git.checkout_of(workspace) or workspace
    for folder in boundary.writable[len(boundary.workspace) :]:
        if top.is_relative_to(real := folder.resolve()) or real.is_relative_to(top):
            raise Failure(
                f"Commands may write in {folder}, so an attempt could change your repository. "
                "Take it out of `sandbox.writable`, for example with `--patch`."
            )


async def _task(process: Scope, arguments: Namespace) -> Task:
    recording = Recording(process[Sessions], arguments.id)
    if began := [r.event for r in recording.records if isinstance(r.event, AttemptBegan)]:
        recording = Recording(process[Sessions], began[-1].original)
    header, records, workspace = recording.header, recording.records, Path(recording.header.cwd)
    if header.parent:
        raise Failure(f"Session {header.id} is a subagent's. Rerun its parent, {header.parent}.")
    if not (asks := asks_in(records)):
        raise Failure(f"Session {header.id} has no prompt that reached a model.")
    if git.checkout_of(workspace) is None:
        raise Failure(f"A rerun needs a git repository, and {workspace} is in none.")
    blobs = process[Store].folder(header)
    with closing(SnapshotStore.of(process[Home].data, header.cwd)) as store:
        start, doubts = start_of(records, workspace, blobs, partial(content_of, store, blobs))
    checks = [Check(command) for command in arguments.check] or await _checks(process, recording)
    now, doubts = time.time_ns() // 1_000_000, [*doubts, *commands_left_out(records)]
    return Task(recording, header.id, now, asks, start, tuple(doubts), checks, arguments.timeout)


async def _checks(process: Scope, recording: Recording) -> list[Check]:
    """The checks that the original ran last, or else those that `/check` would run in it."""
    for event in reversed(recording.logs[0]):
        if isinstance(event, Checked) and event.results:
            return [result.check for result in event.results]
    async with judge(process, Path(recording.header.cwd)) as scope:
        return await scope[Checks].find(recording.records)


def _choices(process: Scope, recording: Recording, arguments: Namespace) -> list[tuple[Layer, ...]]:
    """The config of each. `--model` beats a `--preset`, and that beats the original's choices."""
    chosen = (r.event for r in recording.records if isinstance(r.event, events.OptionSet))
    options = {option.id: "" if option.automatic else option.value for option in chosen}
    theirs = {id: options[id] for id in ("preset", "model", "thinking") if options.get(id)}
    trust = process.get(WorkspaceConfig)
    workspace = trust.layers(Path(recording.header.cwd)) if trust else []
    alike = Layer.read(Path(__file__).with_suffix(".toml"))
    capped = limits(arguments.max_steps, arguments.timeout, arguments.max_cost)
    choices: list[tuple[Layer, ...]] = []
    for model, preset in dict.fromkeys(product(arguments.model or [""], arguments.preset or [""])):
        values = {"mode": "auto", **theirs}
        if preset:
            values |= {"preset": preset, **process[Config].resolve(preset, workspace).pickers}
        if model:
            values["model"] = model
        if values["mode"].lower() == "full-access":
            values["mode"] = "auto"
        choices.append((alike, capped, Layer("the rerun", values)))
    return choices


class Progress:
    def __init__(self, total: int) -> None:
        self._total, self._number = total, 0
        self._told: set[str] = set()

    def show(self, event: events.Event) -> None:
        match event:
            case AttemptBegan(choice=choice, doubts=doubts):
                self._number += 1
                for doubt in doubts:
                    if doubt not in self._told:
                        _say(f"! {doubt}")
                self._told.update(doubts)
                name = f"{choice.model}, {choice.preset}, run {choice.run}"
                _say(f"[{self._number}/{self._total}] {name}")
            case events.ToolCalled(title=title):
                _say(f"  • {shortened(title, MAX_PROGRESS_CHARACTERS)}")
            case events.Notice(text, "warning" | "error") | events.TurnEnded("error", text):
                _say(f"  ! {text}")
            case Checked(verdict):
                _say(f"  Checks: {verdict}")


def _say(line: str) -> None:
    print(harmless(line), file=sys.stderr)


def _table(made: Sequence[Attempt]) -> str:
    """The attempts as a Markdown table, aligned so that it reads well in a terminal."""
    rows = [COLUMNS.split(","), *map(_cells, made)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(made: Attempt) -> list[str]:
    choice, score = made.choice, made.score
    figures = ["interrupted", *"-" * 8]
    if score:
        figures = [
            score.reason,
            score.check or "-",
            f"{score.files:,}",
            f"+{score.added:,} -{score.removed:,}",
            f"{score.steps:,}",
            f"{score.refusals:,}",
            f"{score.tokens:,}",
            "-" if score.cost is None else f"${score.cost:.4f}",
            f"{score.seconds:,.0f} s",
        ]
    return [choice.model, choice.preset, str(choice.run), *figures, made.id]


def _as_json(task: Task, made: Sequence[Attempt]) -> Json:
    rows = [
        {
            "sessionId": each.id,
            **msgspec.structs.asdict(each.choice),
            **msgspec.structs.asdict(each.score or Score("interrupted")),
            "doubts": each.doubts,
        }
        for each in made
    ]
    checks = [check.command for check in task.checks]
    return {
        "original": task.original,
        "commit": task.start.commit,
        "checks": checks,
        "attempts": rows,
    }
