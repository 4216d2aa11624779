"""The command lines that a session's log shows to have run."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from dsh_acp.lib.runs.line import Ran, read_line
from dsh_acp.seams import events
from dsh_acp.seams.events import Record
from dsh_acp.seams.jobs import JobEnded, JobStarted
from dsh_acp.seams.messages import text_of


class Logged(Struct, frozen=True):
    call: events.ToolCalled
    ran: Ran
    start: int
    """The `seq` at which it began."""
    end: int
    """The `seq` at which it ended. For a job that has not, one past the last."""


def lines_in(records: Sequence[Record]) -> Iterator[Logged]:
    """The shell lines that the log shows, in the order in which they ended."""
    calls: dict[str, events.ToolCalled] = {}
    running: dict[str, int] = {}
    jobs: dict[int, str] = {}
    for record in records:
        match event := record.event:
            case events.ToolCalled() if event.command:
                calls[event.id] = event
            case events.ToolStarted(id) if id in calls:
                running[id] = record.seq
            case events.ToolFinished(id) if id in running:
                if event.exit_code is not None or event.failed:  # or else it goes on as a job
                    ran = _read(calls[id], event.exit_code, event.statuses, text_of(event.content))
                    yield Logged(calls[id], ran, running.pop(id), record.seq)
            case JobStarted():
                jobs[event.id] = event.call
            case JobEnded() if (id := jobs.get(event.id, "")) in running:
                ran = _read(calls[id], event.exit_code, event.statuses, event.output)
                # The log has only the end of its output, which may hold a part of the count.
                runs = tuple(structs.replace(run, passed=None) for run in ran.runs)
                yield Logged(calls[id], Ran(runs, ran.may_write), running.pop(id), record.seq)
    for id, start in running.items():
        ran = _read(calls[id], None, (), "")
        yield Logged(calls[id], ran, start, records[-1].seq + 1)


def _read(
    call: events.ToolCalled, status: int | None, statuses: Sequence[events.Exit], output: str
) -> Ran:
    return read_line(call.command, call.workdir or ".", status, statuses, output)
