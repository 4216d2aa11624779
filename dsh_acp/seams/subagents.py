"""Handing a task to another agent, and getting its answer."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dsh_acp.kernel import Context, Failure, Layer, Point, Question
from dsh_acp.seams.target import Target
from dsh_acp.seams.worktrees import Worktree

MAX_CORRECTIONS = 2


class Delegate(Point[str]):
    """A task for a subagent. Middleware that isolates it clears `isolation`, and sets `cwd`.

    Such middleware also sets `target` if the copy is on another machine.
    """

    call_id: str
    """The card on which its progress shows."""
    description: str
    prompt: str
    agent: str = ""
    """The kind of agent. By default, one like its parent."""
    fork: bool = False
    """Whether it begins with the parent's conversation."""
    isolation: str = ""
    cwd: Path | None = None
    target: Target | None = None
    """The machine that `cwd` is on. By default, the parent's."""
    layers: tuple[Layer, ...] = ()
    instructions: str = ""
    """Added to its system prompt."""
    may_use: Callable[[str], bool] | None = None
    """Which of the parent's tools it gets, by name. By default, all."""
    objection: Callable[[str], str | None] | None = None
    """What is wrong with an answer, for an agent that can be asked to fix it."""
    read_only: bool = False
    """Whether it stays in `read-only` mode, whatever its parent's."""
    session: str = ""
    """The child session to go on with. An agent that can take a follow-up sets it as it starts."""
    model: str = ""
    """As `provider/id`, or a word such as `haiku`. By default, the parent's."""
    worktree: Worktree | None = None
    """The copy that `cwd` is in, if it is on this machine."""

    async def converse(self, turn: Callable[[str], Awaitable[tuple[object, str]]]) -> str:
        """Get the answer from an agent, whose `turn` gives a stop reason and its final message."""
        prompt = self.prompt
        for _ in range(1 + MAX_CORRECTIONS):
            stop, answer = await turn(prompt)
            if stop != "end_turn":
                raise Failure(f"The subagent stopped early ({stop}). {answer}".strip())
            objection = self.objection(answer) if self.objection else None
            if not objection:
                break
            prompt = objection
        return answer or "(The subagent gave no answer.)"


class AgentKind(Struct, frozen=True):
    name: str
    description: str
    run: Callable[[Delegate], Awaitable[str]]


class FindAgents(Question[object]):
    """The kinds of agent are about to be listed, once in a turn. Listeners register theirs."""


class ChildOpened(Question[None]):
    """A subagent's session has opened. Listeners follow it, or pass their limits on to it.

    It is a question so that a listener that raises stops the subagent.
    """

    ctx: Context

    def combine(self, answers: list[object]) -> None:
        return None


class Subagents(Protocol):
    @property
    def available(self) -> bool:
        """False in a subagent that is as deep as subagents may go."""

    @property
    def kinds(self) -> Mapping[str, AgentKind]: ...

    def register(self, ctx: Context, kind: AgentKind) -> None: ...

    async def run(self, task: Delegate) -> str:
        """Raises `Failure` if the task could not be finished."""
