"""Tools, and the one pipeline that every call passes.

Translate → prepare → tool/call → PreExecute → Approve, if that said "ask" → Execute → PostExecute
→ tool/result

`prepare` turns arguments into an `Intent`. It has no effects, and may run more than once. Policy,
cards, parallelism and snapshots read the intent, never the tool's name.
"""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeVar

from msgspec import Struct, field

from dsh_acp.kernel import Context, Failure, Point, Question
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Diff, Exit, Restores, ToolCalled, ToolKind
from dsh_acp.seams.messages import Part, Text, ToolCall, ToolSpec, text_of
from dsh_acp.seams.processes import Reach

F = TypeVar("F", bound=Callable[..., Any])


class ToolError(Failure):
    """The call cannot be done. The model reads the message, and the turn goes on."""


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: Json
    parent: str | None = None
    """The call that made this one, if the model did not."""
    by_user: bool = False
    """Whether it carries out a command that the user typed, and so is no use of a tool.
    A shell line of such a call is asked about only if the question needs the user."""


class Whole(Struct, frozen=True):
    """What a program gets in place of text that was numbered, worded or cut for the model."""

    shown: str
    """The text that it stands for. If middleware changes that, the program gets an error."""
    load: Callable[[], Awaitable[object]]
    """Gives text, or what JSON can hold. It raises `ToolError` if it cannot give all of it."""


class Result(Struct, frozen=True):
    content: tuple[Part, ...]
    failed: bool = False
    exit_code: int | None = None
    note: str = ""
    """Markdown to add to the card."""
    refused: bool = False
    """Whether it failed because the policy or the user said no."""
    statuses: tuple[Exit, ...] = ()
    whole: Whole | None = None

    @classmethod
    def with_data(cls, text: str, load: Callable[[], Awaitable[object]]) -> Self:
        """A result with text for the model, and data for a program that made the call."""
        return cls((Text(text),), whole=Whole(text, load))

    @classmethod
    def incomplete(cls, text: str) -> Self:
        """A result whose text says that it is cut. A program gets an error in its place."""

        async def refuse() -> object:
            raise ToolError("The result is over this tool's limit, and a program needs all of it.")

        return cls.with_data(text, refuse)

    @classmethod
    def of(cls, text: str, *, failed: bool = False, exit_code: int | None = None) -> Self:
        return cls((Text(text),), failed, exit_code)

    @property
    def text(self) -> str:
        return text_of(self.content)


class Command(Struct, frozen=True):
    line: str
    workdir: Path
    reach: Reach = "sandbox"
    writable: tuple[Path, ...] = ()
    """Protected or outside paths that it asks to change."""
    is_fresh: bool = False
    """Whether `run` starts a new shell for it. Only then can it get a sandbox of its own."""
    readable: tuple[Path, ...] = ()
    """Paths that it asks to read, though the sandbox hides them."""
    is_job: bool = False
    """Whether it goes on in the background."""


class Intent(Struct, frozen=True):
    title: str
    run: Callable[[], Awaitable[Result | str]]
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    line: int | None = None
    """Where in the file the editor should follow along, from 1."""
    diffs: tuple[Diff, ...] = ()
    command: Command | None = None
    hosts: tuple[str, ...] = ()
    effect: str = ""
    """Any other effect, in words that fit "Allow …", such as a call to an MCP server.
    "Always" covers every call of the session with the same words."""
    once: bool = False
    """Whether each such call needs its own approval, so that no grant is offered or used."""
    detail: str = ""
    """Markdown that the user should see before approving."""
    alone: bool = False
    """Whether to run with no other call beside it, even without effects of its own."""
    kind: ToolKind | None = None
    """For a tool that does several kinds of thing, this call's."""
    restores: Restores = ""
    """The kind of restore, if it only brings back recorded versions. It is no edit to record."""
    service: Literal["", "reads", "may_write"] = ""
    """If the effect is a call to an outside service: what that service says the call does."""

    @property
    def has_effects(self) -> bool:
        return bool(self.writes or self.command or self.effect)


class Tool(Struct, frozen=True):
    name: str
    kind: ToolKind
    spec: Callable[[], ToolSpec]
    prepare: Callable[[Call], Awaitable[Intent]]
    full_name: str = ""
    """What rules and hooks also know it as, if `name` had to be shortened for providers."""


class Grant(Struct, frozen=True):
    """What answering "always" would mean."""

    label: str
    """Its exact scope and lifetime."""
    remember: Callable[[], None]


class Verdict(Struct, frozen=True):
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""
    """For the model when it denies, and for the user when it asks."""
    grant: Grant | None = None
    needs_user: bool = False
    """Whether only the user may answer the question, and no hook."""

    def __post_init__(self) -> None:
        # Taken for no objection, a misspelt refusal would let the call run.
        if self.decision not in ("allow", "ask", "deny"):
            raise Failure(f'A `Verdict` is "allow", "ask" or "deny", and not {self.decision!r}.')


class Translate(Point[Call]):
    """From the call that the model wrote to the one that will run. It is asked once for a call.

    Middleware replaces `call` before `next`, or the call that `next` gives, and may raise
    `ToolError`. The outcome is checked against its tool's schema, and is all that policy, hooks and
    cards see. A call that a hook rewrites is a new one, and is translated in its turn.
    """

    stages = ("outer", "aliases", "rows")
    call: Call
    remarks: list[str] = field(default_factory=list)
    """For the model, after the result: what it should know about how its call was taken."""


class PreExecute(Point[Verdict]):
    """May the call run? Unless middleware knows better, effects and hosts ask."""

    stages = ("outer", "policy", "rows")
    call: Call
    intent: Intent
    by_default: Verdict | None = None
    """What the innermost `next` gives. Any other verdict is some plugin's own."""


class Approve(Point[Verdict]):
    """Turning "ask" into "allow" or "deny". With no middleware, it is "deny".

    The user is asked last. The guard keeps other middleware from overruling their no, and from
    answering in their place when a verdict has `needs_user`.
    """

    stages = ("guard", "outer", "rows", "user")
    card: ToolCalled
    verdict: Verdict
    call: Call
    intent: Intent


class AskUser(Point[Verdict]):
    """The user is about to be asked. Middleware may answer instead, but not allow `needs_user`."""

    card: ToolCalled
    verdict: Verdict
    call: Call
    intent: Intent


class MayWrite(Question[bool]):
    """Could the command change files? A listener that returns False spares it the snapshots."""

    command: Command

    def combine(self, answers: list[bool]) -> bool:
        return all(answers)


class Execute(Point[Result]):
    """The call runs.

    The policy can still refuse it. Redaction covers all that later stages add to the result. The
    sandbox reviews a command's changes after the recording has logged them and the cards show them.
    """

    stages = ("outer", "policy", "redaction", "sandbox", "cards", "recording", "rows")
    call: Call
    intent: Intent


class PostExecute(Point[Result]):
    """The call has run. Middleware may add to the result that `next` gives, or replace it."""

    stages = ("outer", "spill", "rows")  # what others add must count towards the size limit
    call: Call
    intent: Intent


class Batch(Protocol):
    """Calls that start in the order they are made. Those without effects overlap."""

    async def call(self, call: ToolCall, parent: str | None = None) -> Result: ...


class Tools(Protocol):
    @property
    def offered(self) -> Mapping[str, Tool]: ...

    def add(
        self, ctx: Context, *, kind: ToolKind = "other", title: str = "", effect: str = ""
    ) -> Callable[[F], F]:
        """Decorate an async function to make it a tool with its name, docstring and parameters.

        A parameter annotated `Call` gets the call. A function annotated `-> Intent` is the tool's
        `prepare`. Any other is its `run`, described by `title` and `effect`. A call of kind `edit`,
        `delete`, `move` or `execute` counts as an effect, even if it names none.
        """

    def register(self, ctx: Context, tool: Tool) -> None:
        """Add a tool whose schema does not come from a Python function."""

    def batch(self) -> Batch: ...

    def stop(self, call_id: str) -> bool:
        """Stop one call and let the turn go on. False if it is not under way."""

    async def perform(self, call: Call, kind: ToolKind, intent: Intent) -> Result:
        """Pass an effect that no model asked for, such as a command's, through the pipeline."""
