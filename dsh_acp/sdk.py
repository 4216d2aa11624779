"""The agent inside a Python program.

async with open_session(".", tools=[my_function], approve=my_rule) as agent:
    print(await agent.ask("Why do the tests fail?"))
"""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import anyio

from dsh_acp.boot import boot
from dsh_acp.kernel import Context, Failure, Layer, Plugin, Scope
from dsh_acp.lib.answers import Misfit, ask_for_json
from dsh_acp.lib.runner import take_turn
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Event, Prompted, Record, ToolCalled
from dsh_acp.seams.messages import Text
from dsh_acp.seams.options import Options
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.user import Answer, Unanswered, User

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["AgentSession", "Approver", "Failure", "Incomplete", "open_session"]

M = TypeVar("M", bound="BaseModel")

Approver = Callable[[ToolCalled], bool | Awaitable[bool]]
"""Decides about a call that needs approval, from its card."""


class Incomplete(Failure):
    """The turn ended before its work was done."""

    def __init__(self, message: str, reason: str, answer: str) -> None:
        super().__init__(message)
        self.reason = reason
        """As in the result of `dsh-acp run --json`, such as `max_steps`."""
        self.answer = answer
        """The model's final message, if it sent one."""


class AgentSession:
    """A session that a program drives. `open_session` makes one."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        """The session's services, by seam: `agent.scope[Files]`."""
        self._session = scope[Session]
        self._appended = anyio.Event()
        scope.owner.on(Record)(lambda _: self._appended.set())

    @property
    def id(self) -> str:
        return self._session.id

    @overload
    async def ask(self, prompt: str) -> str: ...

    @overload
    async def ask(self, prompt: str, answer: type[M]) -> M: ...

    async def ask(self, prompt: str, answer: type[M] | None = None) -> str | M:
        """Run a turn, and give the model's answer. Cancelling this call stops the turn.

        Raises `Failure` if the turn fails, and `Incomplete` if it is cut short, as by a cap. With a
        pydantic model as `answer`, it gives an instance of that. The model is asked twice more if
        its answer does not fit.
        """
        if answer is None:
            return await self._answer(prompt)
        schema = answer.model_json_schema()
        try:
            return await ask_for_json(self._answer, prompt, schema, answer.model_validate_json)
        except Misfit as misfit:
            raise Failure(f"The model's answer does not fit {answer.__name__}. {misfit}") from None

    async def stream(self, prompt: str) -> AsyncIterator[Event]:
        """Run a turn, and yield each event as it is logged, up to `TurnEnded`.

        The turn goes on if you stop iterating. `cancel` ends it.
        """
        seen = len(self._session.records)
        self._session.append(Prompted((Text(prompt),), prompt))
        turn, ended = self.scope[Agent].start(), anyio.Event()

        async def watch() -> None:
            with suppress(Failure):  # raised below
                await turn.wait()
            ended.set()
            self._appended.set()

        self.scope.owner.spawn(watch)
        async for event in self._follow(seen, ended):
            yield event
        await turn.wait()

    def events(self) -> AsyncIterator[Event]:
        """Every event from now on, also of turns that a job or a reminder starts."""
        return self._follow(len(self._session.records), anyio.Event())

    def cancel(self) -> None:
        self.scope[Agent].cancel()

    async def choose(self, option: str, value: str) -> None:
        """Set the `mode`, `model`, `thinking` or `preset`."""
        await self.scope[Options].set(option, value)

    async def _answer(self, prompt: str) -> str:
        outcome = await take_turn(self.scope, Prompted((Text(prompt),), prompt))
        if outcome.is_cut_short:
            raise Incomplete(outcome.explanation, outcome.reason, outcome.answer)
        return outcome.answer

    async def _follow(self, seen: int, until: anyio.Event) -> AsyncIterator[Event]:
        records = self._session.records
        while seen < len(records) or not until.is_set():
            if seen < len(records):
                seen += 1
                yield records[seen - 1].event
            else:
                if self._appended.is_set():
                    self._appended = anyio.Event()
                await self._appended.wait()


@asynccontextmanager
async def open_session(
    cwd: str | Path = ".",
    *,
    resume: str | None = None,
    tools: Sequence[Callable[..., Any]] = (),
    approve: Approver | None = None,
    config: dict[str, Any] | None = None,
    profile: str = "sdk",
    home: Path | None = None,
) -> AsyncIterator[AgentSession]:
    """Open a new session, or the one with the id `resume`.

    `tools` are plain or async functions, described by their signatures and docstrings. Without
    `approve`, every call that needs approval is refused. `config` is a last layer in the form of
    `config.toml`. `home` takes the place of `DSH_ACP_HOME`.
    """

    def add_tools(ctx: Context) -> None:
        for function in tools:
            ctx[Tools].add(ctx)(function)

    def attach(ctx: Context) -> None:
        ctx.provide(User, _Program(approve))

    own_tools = {
        "plugins": {"sdk-tools": {"use": Plugin(add_tools, needs=(Tools,)), "required": True}}
    }
    layers = [Layer("the program", own_tools), Layer("the program", config or {})]
    async with boot(profile, flags=layers, home=Home(home, home) if home else None) as process:
        opening = Opening(Path(cwd).absolute(), resume)
        yield AgentSession(await process[Sessions].open(opening, attach))


class _Program(User):
    sees_unprompted_turns = True

    def __init__(self, approve: Approver | None) -> None:
        self._approve = approve

    async def choose(
        self, card: ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        if self._approve is None:
            raise Unanswered("the program gave no `approve` function")
        decision = self._approve(card)
        approved = await decision if inspect.isawaitable(decision) else decision
        # A yes to a call is not a pick among a question's options.
        return "allow_once" if approved and answers[0].id == "allow_once" else None
