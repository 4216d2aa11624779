"""Background jobs. Their output waits in a file, and their end reaches the model's next step."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, TypeVar

import anyio
from anyio.to_thread import run_sync
from msgspec import Meta, structs

from dsh_acp.kernel import Closing, Context, Failure, Next, Table
from dsh_acp.lib.mode import on_read_only
from dsh_acp.lib.output import SAVED_BYTES, Output, as_on_a_terminal, create_output
from dsh_acp.lib.secrets.stream import MaskedStream
from dsh_acp.seams.agent import PreStep, TurnStopping
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.events import (
    Notice,
    PromptAccepted,
    PromptDismissed,
    Prompted,
    Reminder,
    Rewound,
    TurnEnded,
    Unfinished,
)
from dsh_acp.seams.jobs import JobEnded, Jobs, JobStarted, Outcome, Remarks, Work
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import FindPending, Opened
from dsh_acp.seams.subagents import ChildOpened
from dsh_acp.seams.tools import Execute, Intent, PreExecute, Result, ToolError, Tools

needs = (Session, Tools)
wants = (Commands,)
provides = (Jobs,)

MAX_RUNNING = 10
PATTERN_WAIT_SECONDS = 60
REMARKED_BYTES = 8000
CARD_CHARACTERS = 2000
FOLLOW_UP_SECONDS = 2
PROMPT_HOOK_SECONDS = 60

T = TypeVar("T")

_CLOSED = "It ended when the session was closed or its tools restarted."

_NOT_SAVED = f"\n[Its output after the first {SAVED_BYTES >> 20} MB is not saved.]\n".encode()


_HOLDS_THE_TURN = "Your turn does not end while it runs, so kill it if it would not end by itself."


class Settings(Table, frozen=True):
    wait_seconds: Annotated[float, Meta(ge=0)] = 0
    """How long a turn waits for jobs after the model's last word. `run` sets it."""


class Job:
    def __init__(self, id: int, title: str, file: Path, within_turn: bool) -> None:
        self.id, self.title, self.file, self.within_turn = id, title, file, within_turn
        self.lifetime, self.ended = anyio.CancelScope(), anyio.Event()
        self.status = "Running."
        self.read_up_to = 0
        self.is_awaited = self.is_reported = False
        self.has_outlived_its_card = False
        self.remarks: Remarks | None = None

    def __str__(self) -> str:
        return f"Job {self.id}, {code(self.title)}: {self.status}"

    def end_of_output(self) -> str:
        with suppress(OSError), self.file.open("rb") as file:
            file.seek(max(0, self.file.stat().st_size - REMARKED_BYTES))
            return as_on_a_terminal(file.read(REMARKED_BYTES))
        return ""

    async def report(self, *, for_user: bool = False) -> str:
        if self.remarks is None:
            return str(self)
        return " ".join([str(self), *await self.remarks(self.end_of_output(), for_user)])

    async def prints(self, pattern: str) -> bool:
        """Wait until the unread output matches. False if the job ends first."""
        with self.file.open("rb") as file:
            file.seek(self.read_up_to)
            unfinished = b""
            while True:
                has_ended, data = self.ended.is_set(), file.read(2**18)
                if not data:
                    if has_ended:
                        return False
                    await anyio.sleep(0.05)
                elif await run_sync(_matches, pattern, unfinished + data):
                    return True
                unfinished = (unfinished + data).rpartition(b"\n")[2][-4096:]


def _matches(pattern: str, output: bytes) -> bool:
    import regex  # unlike `re`, it can give up on a pattern that would take for ever

    try:
        return bool(regex.search(pattern, as_on_a_terminal(output), regex.MULTILINE, timeout=1))
    except (regex.error, TimeoutError) as error:
        raise ToolError(f"`wait_for` is not a usable regular expression: {error}") from None


class Stop:
    """A Stop that may turn out to be the first half of a message."""

    def __init__(self) -> None:
        self.is_lifted = False
        self.followed = anyio.Event()
        """Set when the next prompt has gone to the model, or is known not to."""
        self.decided = anyio.Event()


class JobTable(Jobs):
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._session, self._settings = ctx, ctx[Session], settings
        self.jobs: dict[int, Job] = {}
        self._news = anyio.Event()
        self._undecided: Stop | None = None
        """There from a Stop until it is known whether a prompt for the model follows."""
        ctx.on(Prompted)(lambda _: self._news.set())
        ctx.on(PromptAccepted)(self._note_follow_up)
        ctx.on(PromptDismissed)(self._note_follow_up)
        ctx.on(ChildOpened)(self._hold_after_stop)
        ctx.on(Closing)(lambda _: self._end_those_of_the_turn())
        ctx.on(Rewound)(lambda _: self._end_those_of_the_turn())
        ctx.on(Reminder)(lambda _: self._news.set())
        on_read_only(ctx, self._end_with_mode)
        ctx.on(TurnEnded)(self._end_with_turn)
        ctx.on(FindPending)(lambda _: ["Job running"] if self._running() else None)
        ctx.wrap(Opened)(self._report_lost)
        ctx.wrap(TurnStopping)(self._hold_turn)

    def start(
        self,
        title: str,
        work: Work,
        *,
        within_turn: bool = False,
        remarks: Remarks | None = None,
        call: str = "",
    ) -> str:
        if len(self._running()) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} jobs are running. Wait for one, or kill one.")
        id = len(self._session.all(JobStarted)) + 1
        self._session.append(JobStarted(id, title, call))
        file = create_output(self._session, f"job-{id}")
        job = self.jobs[id] = Job(id, title, Path(file.name), within_turn)
        job.remarks = remarks
        self._ctx.spawn(self._run_and_report, job, work, file)
        said = f"Started as job {id}. You will be told when it ends."
        return f"{said} {_HOLDS_THE_TURN}" if self._settings.wait_seconds else said

    def find(self, id: int) -> Job:
        if id not in self.jobs:
            raise ToolError(f"There is no job {id}. Jobs end when the session is closed.")
        return self.jobs[id]

    async def listing(self, *, for_user: bool = False) -> str:
        reports = [f"- {await job.report(for_user=for_user)}" for job in list(self.jobs.values())]
        return "\n".join(reports) or "There are no jobs."

    async def kill(self, id: int) -> str:
        job = self.find(id)
        job.lifetime.cancel()
        await job.ended.wait()
        return str(job)

    async def _run_and_report(self, job: Job, work: Work, file: BinaryIO) -> None:
        try:
            await self._run(job, work, file)
        finally:
            job.is_reported = True
            self._news.set()

    async def _run(self, job: Job, work: Work, file: BinaryIO) -> None:
        end = JobEnded(job.id, "stopped", "Killed.")
        try:
            with job.lifetime, file:
                outcome = await self._with_output(work, file)
                state: Literal["completed", "failed"] = (
                    "failed" if outcome.exit_code else "completed"
                )
                end = JobEnded(
                    job.id, state, outcome.status, outcome.exit_code, statuses=outcome.statuses
                )
        except Exception as error:
            end = JobEnded(job.id, "failed", f"Failed: {Failure.of(error)}")
        except anyio.get_cancelled_exc_class():
            with suppress(Failure):  # on a full disk, the next opening tells of it
                self._tell_of_loss(job.id, job.title, job.end_of_output())
            raise
        finally:
            job.status = end.status
            job.ended.set()
        # A subagent's status goes on with its whole answer.
        status, output = end.status.partition("\n")[0], job.end_of_output()[-CARD_CHARACTERS:]
        self._session.append(structs.replace(end, status=status, output=output))
        if not job.is_awaited:
            by_itself = not job.lifetime.cancel_called
            self._session.append(Reminder("jobs", await job.report(), wakes=by_itself))
            if by_itself and not job.within_turn:
                self._session.append(Notice(str(job)))
        if job.has_outlived_its_card:
            self._session.append(Notice(str(job).partition("\n")[0]))

    async def _with_output(self, work: Work, file: BinaryIO) -> Outcome:
        masked = MaskedStream()

        def save(data: bytes) -> None:
            room = SAVED_BYTES - file.tell()
            if room >= 0:
                file.write(data if len(data) <= room else data[:room] + _NOT_SAVED)
                file.flush()

        async def write(data: bytes) -> None:
            self._session.refresh_secrets(data)
            save(masked.feed(data))

        try:
            outcome = await work(write)
        finally:
            save(masked.rest())
        return Outcome(outcome) if isinstance(outcome, str) else outcome

    async def _report_lost(self, _: Opened, next: Next[None]) -> None:
        """A kill leaves a job without an end."""
        await next()
        ended = {end.id for end in self._session.all(JobEnded)}
        for job in list(self._session.all(JobStarted)):
            if job.id not in ended:
                self._tell_of_loss(job.id, job.title)

    def _tell_of_loss(self, id: int, title: str, output: str = "") -> None:
        """The model was promised word of each job's end."""
        text = f"Job {id}, {code(title)}: {_CLOSED}"
        self._session.append(JobEnded(id, "stopped", _CLOSED, output=output[-CARD_CHARACTERS:]))
        self._session.append(Reminder("jobs", text))
        self._session.append(Notice(text, "warning"))

    def _running(self) -> list[Job]:
        return [job for job in self.jobs.values() if not job.ended.is_set()]

    async def _hold_turn(self, _: TurnStopping, next: Next[None]) -> None:
        if await self._has_news_of([job for job in self.jobs.values() if job.within_turn]):
            return
        if self._settings.wait_seconds:
            with anyio.move_on_after(self._settings.wait_seconds) as waiting:
                if await self._has_news_of(list(self.jobs.values())):
                    return
            if waiting.cancelled_caught:
                self._session.append(Unfinished("jobs_running"))
        await next()

    async def _has_news_of(self, jobs: list[Job]) -> bool:
        """Wait while any of them is open. True if the model has something to answer by then."""
        transcript, waits = self._session.transcript, False
        while not all(job.is_reported for job in jobs):
            if transcript.prompts or transcript.awaits_reply:
                return True
            self._news, waits = anyio.Event(), True
            await self._news.wait()
        return waits and bool(transcript.prompts or transcript.awaits_reply)

    def _end_with_mode(self) -> None:
        # A job keeps the sandbox that it started in, which would outlast a stricter mode.
        for job in self._running():
            if not job.within_turn:
                job.lifetime.cancel()
                self._session.append(Notice(f"Job {job.id} is stopped: the mode changed."))

    def _of_the_turn(self) -> list[Job]:
        return [job for job in self._running() if job.within_turn]

    def _end_with_turn(self, end: TurnEnded) -> None:
        if end.reason != "cancelled":
            self._end_those_of_the_turn()
        elif self._of_the_turn() and self._undecided is None:
            self._undecided = Stop()
            self._ctx.spawn(self._end_unless_prompted, self._undecided)

    def _end_those_of_the_turn(self) -> None:
        for job in self._of_the_turn():
            job.lifetime.cancel()

    def _note_follow_up(self, event: PromptAccepted | PromptDismissed) -> None:
        if (stop := self._undecided) and not stop.followed.is_set():
            stop.is_lifted = isinstance(event, PromptAccepted)
            stop.followed.set()

    async def _end_unless_prompted(self, stop: Stop) -> None:
        """Zed sends a message that is typed during a turn as a Stop and then a prompt."""
        try:
            with anyio.move_on_after(FOLLOW_UP_SECONDS):
                await stop.followed.wait()
            # A message may wait for its hooks, but a slow command must not put off the Stop.
            waiting = self._session.transcript.prompts
            if waiting and not waiting[0].typed.lstrip().startswith(("/", "!")):
                with anyio.move_on_after(PROMPT_HOOK_SECONDS):
                    await stop.followed.wait()
            if not stop.is_lifted:
                self._end_those_of_the_turn()
                return
            for job in self._of_the_turn():
                job.has_outlived_its_card = True
                self._session.append(Notice(f"Job {job.id}, {code(job.title)}, goes on."))
        finally:
            self._undecided = None
            stop.decided.set()

    def _hold_after_stop(self, child: ChildOpened) -> None:
        """Hold a subagent's steps and calls while it is not known whether Stop was meant for it."""

        async def hold(_: object, next: Next[T]) -> T:
            if self._undecided:
                await self._undecided.decided.wait()
                await anyio.lowlevel.checkpoint()
            return await next()

        child.ctx.wrap(PreStep)(hold)
        child.ctx.wrap(PreExecute, at="outer")(hold)
        child.ctx.wrap(Execute, at="outer")(hold)
        child.ctx.on(ChildOpened)(self._hold_after_stop)


def apply(ctx: Context, settings: Settings) -> None:
    table, tools = JobTable(ctx, settings), ctx[Tools]
    ctx.provide(Jobs, table)

    @tools.add(ctx, title="List the jobs")
    async def job_list() -> str:
        """List the background jobs."""
        return await table.listing()

    @tools.add(ctx, title="Read a job's output")
    async def job_output(
        job_id: int, wait_seconds: Annotated[int, Meta(ge=0, le=600)] = 0, wait_for: str = ""
    ) -> Result:
        """A job's new output and its status, after waiting that long for it to end, or to print a
        match of the regular expression `wait_for`."""
        job, matched = table.find(job_id), False
        job.is_awaited = True
        try:
            if wait_for:
                _matches(wait_for, b"")  # a bad pattern fails now, not at the first output
                with anyio.move_on_after(wait_seconds or PATTERN_WAIT_SECONDS):
                    matched = await job.prints(wait_for)
            else:
                with anyio.move_on_after(wait_seconds):
                    await job.ended.wait()
        finally:
            job.is_awaited = False
        with Output(ctx[Session]) as output, job.file.open("rb") as file:
            has_expired = job.file.is_symlink()  # it then leads to a note that says so
            file.seek(0 if has_expired else job.read_up_to)
            while data := file.read(2**20):
                await output.feed(data)
            job.read_up_to = file.tell()
            lines = [output.finish().rstrip(), await job.report()]
        if wait_for and not matched:
            lines.append(f"Its new output has no match for {code(wait_for)}.")
        text = "\n".join(lines).lstrip()

        async def whole() -> str:
            return "\n".join([(await output.whole()).rstrip(), *lines[1:]]).lstrip()

        return Result.with_data(text, whole)

    @tools.add(ctx)
    async def job_kill(job_id: int) -> Intent:
        """Stop a background job."""

        async def run() -> str:
            table.find(job_id).is_awaited = True
            return await table.kill(job_id)

        # Alone, or it would overtake a wait for that job's output in the same step.
        return Intent("Stop a job", run, alone=True)

    if commands := ctx.get(Commands):

        async def jobs(text: str) -> str:
            match text.lower().split():
                case []:
                    return await table.listing(for_user=True)
                case ["kill", id] if id.isdecimal() and len(id) < 10:
                    return await table.kill(int(id))
            return "Write `/jobs`, or `/jobs kill N`."

        about = "List the background jobs, or stop one"
        commands.register(ctx, SlashCommand("jobs", about, jobs, "kill N", at_once=True))
