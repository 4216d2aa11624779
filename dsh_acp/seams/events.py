"""The events of a session's log. Their names and fields are a stored format: only add to them."""

from typing import Any, ClassVar, Literal

from msgspec import field

from dsh_acp.seams.data import Data, Json
from dsh_acp.seams.messages import AssistantMessage, Message, Part, Prefix, ReplyForm

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]
Ending = Literal[StopReason, "error", "interrupted"]
ToolKind = Literal[
    "read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"
]
Obstacle = Literal["max_steps", "max_cost", "max_rounds", "jobs_running", "blocked"]
Restores = Literal["", "rewind", "recover", "merge"]

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event(Data, frozen=True):
    """A plugin adds a kind of event by subclassing this and naming its `type`."""

    type: ClassVar[str]
    lasting: ClassVar[bool] = False
    """Whether it still holds after a rewind to before it, as a setting or a cost does."""

    def __init_subclass__(cls) -> None:
        if "type" not in vars(cls):  # it is logged as its base class, and read back as that
            if not hasattr(cls, "type"):
                raise TypeError(f'{cls.__name__} needs a `type`, such as `type = "my/event"`')
            if "for_model" in vars(cls):
                raise TypeError(f"{cls.__name__} speaks to the model, so it needs its own `type`")
            return
        owner = EVENT_TYPES.get(cls.type)
        if owner and owner.__module__.startswith("dsh_acp.seams."):
            raise TypeError(f"the type `{cls.type}` is built in, so give {cls.__name__} another")
        EVENT_TYPES[cls.type] = cls

    def for_model(self) -> "Reminder | None":
        """What the model is told. A log with such an event cannot be opened without its plugin."""
        return None

    def for_editor(self) -> "Event | None":
        """The event of this module, often a `Notice`, that the editor is shown in its place."""
        return self


class Record(Data, frozen=True):
    """An event at its place in the log."""

    seq: int
    time: int
    """Milliseconds since 1970."""
    event: Event


# Input


class Prompted(Event, frozen=True):
    """The user sent a prompt. The model sees it once it is accepted."""

    type = "user/prompt"
    content: tuple[Part, ...]
    typed: str = ""
    """The words that the user typed, without what the editor added."""
    blocks: tuple[Json, ...] = ()
    """ACP content blocks to show in place of `content`, if it holds more than plain parts."""
    key: str = ""
    """By which the client knows this prompt, so that sending it again does no harm."""
    attached: tuple[str, ...] = ()
    """The `text.fingerprint` of each attached text that the model gets in full."""


class PromptAccepted(Event, frozen=True):
    """The oldest waiting prompt goes to the model: as it is, or as `content`."""

    type = "user/accepted"
    content: tuple[Part, ...] | None = None


class PromptDismissed(Event, frozen=True):
    """The oldest waiting prompt was a command, or was blocked or withdrawn. No model sees it."""

    type = "user/dismissed"


class Reminder(Event, frozen=True):
    """Words for the model that are not the user's."""

    type = "context/reminder"
    source: str
    text: str
    wakes: bool = False
    """Whether it calls for a step of its own, or can wait for the next one."""


PINNED = "pinned"
"""The `source` of a reminder that compaction keeps word for word."""


class Pinned(Event, frozen=True):
    """Compaction keeps this text word for word, where it drops or summarises the call's result.

    It is for what the user decided and for instructions, and adds nothing to a request until then.
    """

    type = "context/pinned"
    call: str
    text: str


# Turns and steps


class TurnStarted(Event, frozen=True):
    type = "turn/start"


class TurnEnded(Event, frozen=True):
    type = "turn/end"
    reason: Ending
    error: str = ""


class Unfinished(Event, frozen=True):
    """Why the turn ends before its work is done. ACP's stop reasons cannot tell these apart."""

    type = "turn/unfinished"
    reason: Obstacle


class StepStarted(Event, frozen=True):
    type = "step/start"


class StepEnded(Event, frozen=True):
    type = "step/end"


class PrefixSet(Event, frozen=True):
    """The system prompt and the tools, logged before the first request."""

    type = "prefix/set"
    prefix: Prefix


class PrefixReset(Event, frozen=True):
    """The one way to change what has been sent. What is left out stays as it was."""

    type = "prefix/reset"
    reason: str
    prefix: Prefix | None = None
    messages: tuple[Message, ...] | None = None
    back_to: int | None = None
    """For a rewind: the conversation is again as it was before the record with this `seq`."""


class Compacting(Event, frozen=True):
    """The history is being shortened. A second such event says how that ended."""

    type = "context/compaction"
    status: Literal["in_progress", "completed", "failed", "cancelled"]
    text: str = ""
    summary: str = ""
    """The model's summary, if it wrote one."""


class FormSet(Event, frozen=True):
    """The form that the reply to the next request is held to."""

    type = "request/form"
    form: ReplyForm


class RequestSent(Event, frozen=True):
    type = "request/sent"
    model: str
    hash: str
    thinking: str = ""


class AsideSent(Event, frozen=True):
    """A request outside the conversation. What it shares with the conversation is not repeated."""

    type = "aside/sent"
    model: str
    hash: str
    prefix: Prefix | None = None
    """None stands for the conversation's."""
    shared: int = 0
    """How many of the conversation's messages come before `messages`."""
    messages: tuple[Message, ...] = ()
    thinking: str = ""
    stale: int = 0
    form: ReplyForm | None = None


class AsideReplied(Event, frozen=True):
    type = "aside/reply"
    hash: str
    """That of its request."""
    message: AssistantMessage


class SamplingSet(Event, frozen=True):
    """The settings from the config that go with this request, and with those after it."""

    type = "request/settings"
    lasting = True
    temperature: float | None = None
    seed: int | None = None
    extra_body: Json | None = None


class Chunk(Event, frozen=True):
    """Part of a reply, as it arrives. Only the editor sees it."""

    type = "assistant/chunk"
    text: str
    thought: bool = False


class RequestFailed(Event, frozen=True):
    """The chunks since `request/sent` came to nothing."""

    type = "request/failed"
    error: str


class Retried(Event, frozen=True):
    """The user wants the request that went unanswered to be sent again."""

    type = "request/retry"


class Replied(Event, frozen=True):
    type = "assistant/message"
    message: AssistantMessage


class Usage(Event, frozen=True):
    type = "request/usage"
    lasting = True
    input: int
    """All the tokens of the request, the cached ones included."""
    output: int
    cached: int = 0
    cost: float | None = None
    """In US dollars, if the price is known."""
    window: int | None = None
    """The model's context window, if it is known."""
    aside: bool = False
    """Spent outside the conversation, on a summary or a subagent, so it fills no context."""


# Tools


class Diff(Data, frozen=True):
    path: str
    old: str | None
    new: str
    skipped: int = 0
    """How many lines come before these texts, if they are only a part of a long file."""
    deleted: bool = False
    moved_from: str = ""


class Location(Data, frozen=True):
    path: str
    line: int | None = None
    """Counted from 1."""


class ToolCalled(Event, frozen=True):
    """A call and what it intends to do: the editor's card."""

    type = "tool/call"
    id: str
    name: str
    title: str
    kind: ToolKind = "other"
    arguments: dict[str, Any] = field(default_factory=dict)
    parent: str | None = None
    locations: tuple[Location, ...] = ()
    diffs: tuple[Diff, ...] = ()
    detail: str = ""
    """Markdown that the user should see before approving."""
    workdir: str | None = None
    """Where it runs, if the call is a command."""
    command: str = ""
    """The command line, if the call is a command."""
    restores: Restores = ""
    """The kind of restore, if the call only brings back recorded versions of files."""


class UserAsked(Event, frozen=True):
    """A question on a call's card is put to the user, or has been answered."""

    type = "user/asked"
    id: str
    answered: bool = False


class UserAnswered(Event, frozen=True):
    """What the user said to a call that needed approval."""

    type = "approval/answer"
    id: str
    answer: str


class ToolStarted(Event, frozen=True):
    """The call is allowed. If it has effects, this line is on disk before they begin."""

    type = "tool/start"
    id: str


class ToolOutput(Event, frozen=True):
    """More of a running call's output or progress. Only the editor sees it."""

    type = "tool/output"
    id: str
    text: str
    skipped: int = 0
    """If the text is a note of a gap: how many lines it stands for."""
    saved: str = ""
    """At the end: the name of the file that has all of the output."""


class CommandChanged(Event, frozen=True):
    """What to show of the files that a command changed: either `diffs` or `folded`."""

    type = "tool/changes"
    id: str
    files: int
    names: tuple[str, ...] = ()
    """Of the files in `diffs`, from the workspace."""
    diffs: tuple[Diff, ...] = ()
    folded: str = ""
    """Markdown that lists the files, when they are many or not all text."""


class Exit(Data, frozen=True):
    """How one simple command of a line ended."""

    command: str
    status: int


class ToolFinished(Event, frozen=True):
    type = "tool/result"
    id: str
    content: tuple[Part, ...]
    failed: bool = False
    exit_code: int | None = None
    """A command's status; below zero, the signal that ended it."""
    note: str = ""
    """Markdown to add to the card."""
    stopped: bool = False
    """Whether it failed because it was cancelled or interrupted."""
    statuses: tuple[Exit, ...] = ()
    """Of a line with several commands, such as a pipe, those that ran."""
    refused: bool = False
    """Whether it failed because the policy, a plugin or the user said no."""


class SubagentChanged(Event, frozen=True):
    """A call has opened a child session, or that session has ended."""

    type = "subagent/session"
    call_id: str
    session: str
    title: str
    ended: Ending | None = None


# For the user


class Notice(Event, frozen=True):
    """A short word from the program itself, such as a retry."""

    type = "session/notice"
    text: str
    severity: Literal["info", "warning", "error"] = "info"


class Footnote(Event, frozen=True):
    """A line from the program that stays in the thread's history, and is no part of the answer."""

    type = "session/footnote"
    text: str


class Rewound(Event, frozen=True):
    """The marker of a rewind, which follows its `files/changed` and its `prefix/reset`."""

    type = "session/rewind"
    text: str
    since: int
    """The `seq` at which the rewind began. Going back to there undoes it."""
    files: bool = True
    conversation: bool = True
    redo: bool = False
    """Whether it undoes an earlier rewind."""
    back_to: int | None = None
    """The `seq` that it went back to."""

    def for_editor(self) -> Notice:
        return Notice(self.text)


class Answered(Event, frozen=True):
    """The Markdown that a slash command answers with."""

    type = "command/answer"
    text: str
    failed: bool = False


class Todo(Data, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class TodosWritten(Event, frozen=True):
    type = "todo/write"
    todos: tuple[Todo, ...]


class Titled(Event, frozen=True):
    type = "session/title"
    lasting = True
    title: str


class SetupNoted(Event, frozen=True):
    """The program's version and the rows that run, from this turn on."""

    type = "session/setup"
    lasting = True
    version: str
    rows: tuple[str, ...]


class OptionSet(Event, frozen=True):
    type = "option/set"
    lasting = True
    id: str
    value: str
    automatic: bool = False
    """Whether the user left this choice to the program, which may then change it."""
