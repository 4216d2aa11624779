"""What a workflow's agents have done, in the log, so that no failure, Stop or kill loses it."""

from collections import defaultdict

from dsh_acp.lib.output import Output
from dsh_acp.seams.changes import FilesChanged
from dsh_acp.seams.events import Event, Reminder
from dsh_acp.seams.session import Session


class AgentEnded(Event, frozen=True):
    type = "workflow/agent"
    workflow: str
    """The id of the workflow's call."""
    key: str
    """A hash of the task."""
    title: str
    text: str
    """The answer, or why there is none."""
    failed: bool = False


class WorkflowEnded(Event, frozen=True):
    type = "workflow/end"
    workflow: str
    is_complete: bool
    changes: int
    """How many `files/changed` the thread had by then."""


def note_end(session: Session, workflow: str, *, is_complete: bool) -> None:
    session.append(WorkflowEnded(workflow, is_complete, len(session.all(FilesChanged))))


def reusable(session: Session) -> dict[str, list[str]]:
    """The answers that incomplete workflows got, by task, unless files have changed since."""
    changes = len(session.all(FilesChanged))
    ends = session.all(WorkflowEnded)
    incomplete = {end.workflow for end in ends if not end.is_complete and end.changes == changes}
    latest = {agent.key: agent.workflow for agent in session.all(AgentEnded)}
    answers = defaultdict(list)
    for agent in session.all(AgentEnded):
        if (
            agent.workflow == latest[agent.key]
            and agent.workflow in incomplete
            and not agent.failed
        ):
            answers[agent.key].append(agent.text)
    return answers


def report(session: Session, workflow: str, *, with_answers: bool) -> str:
    agents = [agent for agent in session.all(AgentEnded) if agent.workflow == workflow]
    parts = [f"The subagent “{a.title}” did not finish: {a.text}" for a in agents if a.failed]
    if answered := [agent for agent in agents if not agent.failed]:
        parts.append(
            f"{len(answered)} finished. Until a file changes, a rerun reuses the answer of each "
            "one that is given the same task."
        )
    if with_answers:
        parts += [f"The subagent “{agent.title}” answered:\n{agent.text}" for agent in answered]
    return "\n\n".join(parts)


async def note_interruption(session: Session, workflow: str) -> None:
    """Tell the model what the agents did, since the call itself has no result to say it in."""
    if text := report(session, workflow, with_answers=True):
        with Output(session) as output:
            await output.feed(f"The workflow was stopped.\n\n{text}".encode(errors="replace"))
            session.append(Reminder("workflow", output.finish()))
    note_end(session, workflow, is_complete=False)
