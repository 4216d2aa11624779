"""One attempt of a rerun: a copy of the files, a new session in it, its turns, and its score."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from msgspec import Struct, structs

from dsh_acp.acp.probe_session import Nobody, probe_session
from dsh_acp.cli.sessions.beginning import Ask
from dsh_acp.cli.sessions.recording import Recording
from dsh_acp.kernel import Context, Failure, Layer, Next, Scope
from dsh_acp.lib.mode import MODE
from dsh_acp.lib.outcome import Outcome
from dsh_acp.lib.outline import title_of
from dsh_acp.lib.runner import play
from dsh_acp.seams import events, reruns
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.checks import Check, Checks
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.messages import Image, Text
from dsh_acp.seams.options import Options
from dsh_acp.seams.reruns import AttemptBegan, AttemptEnded, Choice, Score
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.store import Store
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.tools import PreExecute, Verdict
from dsh_acp.seams.user import User
from dsh_acp.seams.worktrees import Contents, Start, Worktree, WorktreeEntered, Worktrees


class Task(Struct, frozen=True):
    """What all attempts of a rerun share."""

    recording: Recording
    original: str
    began: int
    asks: Sequence[Ask]
    start: Start
    doubts: tuple[str, ...]
    checks: Sequence[Check]
    seconds: float | None


@asynccontextmanager
async def judge(process: Scope, workspace: Path, copy: str = "") -> AsyncIterator[Scope]:
    """A session with no log, for making copies and running checks. It may work in a copy."""
    layer = Layer("the rerun", {"preset": "judge", "mode": "auto", "tools": ["*"]})
    opening, entering = Opening(workspace, layers=(layer,)), [WorktreeEntered(copy)]
    folder = None
    try:
        async with probe_session(process[Sessions], opening, entering) as scope:
            folder = scope[Session].folder
            _check_place(scope, copy)
            yield scope
    finally:
        if folder:  # with no log, nothing else would remove its commands' output
            shutil.rmtree(folder, ignore_errors=True)


async def attempt(
    process: Scope,
    task: Task,
    layers: tuple[Layer, ...],
    run: int,
    show: Callable[[events.Event], None],
) -> None:
    """`layers` choose the model and the preset. The attempt's own log gets the result."""
    workspace = Path(task.recording.header.cwd)
    async with judge(process, workspace) as maker:
        name = f"attempt-{os.urandom(4).hex()}"
        copy = await maker[Worktrees].make(name, start=task.start)

        def attach(ctx: Context) -> None:
            ctx.provide(User, Nobody())
            ctx[Session].append(WorktreeEntered(copy.name))
            ctx.on(events.Record)(lambda record: show(record.event))
            _keep_out_of(ctx, Path(copy.original))

        try:
            scope = await process[Sessions].open(Opening(workspace, layers=layers), attach)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await maker[Worktrees].remove(copy)
            raise
    try:
        _check_place(scope, copy.name)
        await _work(process, scope, task, run)
    finally:
        await scope.close()


async def remove_copy(process: Scope, workspace: Path, name: str) -> None:
    if workspace.is_dir():
        async with judge(process, workspace) as scope:
            for copy in scope[Worktrees].all():
                if copy.name == name:
                    await scope[Worktrees].remove(copy)


async def _work(process: Scope, scope: Scope, task: Task, run: int) -> None:
    session, options, copy = scope[Session], scope[Options], scope[Worktree]
    choice = Choice(options.get("model"), options.get("preset"), run)
    title = f"{title_of(task.recording.records)} ({choice.model}, {choice.preset}, run {run})"
    session.append(events.Titled(title))
    session.append(AttemptBegan(task.original, task.began, choice, (*task.doubts, *copy.doubts)))
    store = process[Store]
    reruns.link(store, store.summary(task.original).header, session.id)
    prompts = _prompts(scope, task, store.folder(task.recording.header))
    outcome, seconds = await play(scope, prompts, task.seconds)
    contents = await scope[Worktrees].contents(copy)  # before the checks add their output
    verdict = ""
    if task.checks:
        async with judge(process, session.local_cwd, copy.name) as checking:
            checked = await checking[Checks].run(task.checks)
            verdict = checked.verdict
            session.append(structs.replace(checked, text=checking[Checks].report(checked)))
    score = _score(outcome, verdict, contents, seconds)
    session.append(AttemptEnded(score, session.save_blob(contents.patch)))
    await session.sync()


def _check_place(scope: Scope, copy: str) -> None:
    if copy and getattr(scope.get(Worktree), "name", "") != copy:
        raise Failure("A rerun needs the rows `worktrees` and `worktree`, which are not running.")


def _keep_out_of(ctx: Context, original: Path) -> None:
    """A standing grant or rule must not let an attempt, or a subagent of it, out of its copy."""

    @ctx.wrap(PreExecute)
    async def refuse(point: PreExecute, next: Next[Verdict]) -> Verdict:
        command = point.intent.command
        written = (*point.intent.writes, *(command.writable if command else ()))
        paths = (Path(os.path.realpath(path)) for path in written)
        # The copies are inside the repository too, if that is the user's whole home folder.
        real = (path for path in paths if not path.is_relative_to(ctx.scope[Worktree].top))
        overlaps = any(p.is_relative_to(original) or original.is_relative_to(p) for p in real)
        if overlaps or (command and command.reach == "unsandboxed"):
            return Verdict("deny", "This session works only in its own copy, in the sandbox.")
        return await next()

    ctx.on(ChildOpened)(lambda child: _keep_out_of(child.ctx, original))


def _prompts(scope: Scope, task: Task, blobs: Path) -> Iterator[events.Prompted]:
    session, options, commands = scope[Session], scope[Options], scope.get(Commands)
    usual = options.get(MODE)

    def moved(text: str) -> str:
        return task.recording.moved(text, str(session.cwd))

    for ask in task.asks:
        mode = ask.mode if ask.mode in READ_ONLY_MODES else usual
        if mode != options.get(MODE):
            session.append(events.OptionSet(MODE, mode))
        # A goal does more than expand. Any other command's words work in every preset.
        is_goal = ask.sent.typed.lstrip().lower().startswith("/goal")
        prompt = ask.sent if is_goal and commands and "goal" in commands.offered else ask.expanded
        for part in prompt.content:
            if isinstance(part, Image):
                with suppress(FileNotFoundError):  # the model is told that it is gone
                    session.save_blob((blobs / part.blob).read_bytes())
        content = (Text(moved(p.text)) if isinstance(p, Text) else p for p in prompt.content)
        yield structs.replace(prompt, content=tuple(content), typed=moved(prompt.typed))


def _score(outcome: Outcome, verdict: str, contents: Contents, seconds: float) -> Score:
    added = removed = 0
    in_hunk = False
    for line in contents.patch.split(b"\n"):
        in_hunk = line.startswith(b"@@") or (in_hunk and not line.startswith(b"diff "))
        added += in_hunk and line.startswith(b"+")
        removed += in_hunk and line.startswith(b"-")
    return Score(
        outcome.reason,
        verdict,
        len(contents.files),
        added,
        removed,
        outcome.steps,
        len(outcome.refusals),
        outcome.spent.input + outcome.spent.output,
        outcome.spent.whole_cost,
        round(seconds, 1),
    )
