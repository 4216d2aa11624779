"""Messages that are the same in every version of the protocol."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from dsh_acp.seams.data import Json
from dsh_acp.seams.events import StopReason

# The handshake


class Supported(TypedDict):
    """A capability that has no details."""


class Implementation(TypedDict):
    name: str
    version: str


class SessionExtras(TypedDict):
    fork: Supported
    delete: Supported
    additionalDirectories: Supported
    systemPrompt: Supported


class LoginCommand(TypedDict):
    label: str
    command: str
    args: list[str]
    env: dict[str, str]


class AuthMethod(TypedDict):
    """A way to sign in. Each version of the protocol adds the id under a name of its own."""

    name: str
    description: str
    type: NotRequired[Literal["agent", "terminal"]]
    args: NotRequired[list[str]]
    _meta: NotRequired[dict[Literal["terminal-auth"], LoginCommand]]


# Sessions


class SessionInfo(TypedDict):
    sessionId: str
    cwd: str
    title: str
    updatedAt: str
    additionalDirectories: NotRequired[list[str]]


class SessionList(TypedDict):
    sessions: list[SessionInfo]
    nextCursor: NotRequired[str]


class Labelled(TypedDict):
    name: str
    description: NotRequired[str]


class Choice(Labelled):
    value: str


class Picker(TypedDict):
    """A select option. Each version of the protocol adds the id under a name of its own."""

    name: str
    type: Literal["select"]
    currentValue: str
    options: list[Choice]
    category: NotRequired[str]


class ConfigOptions(TypedDict):
    configOptions: Sequence[Picker]


class Created(ConfigOptions):
    """The answer to a request that opens a session. Each version adds fields of its own."""

    sessionId: str


class Command(TypedDict):
    name: str
    description: str


# Content


class TextBlock(TypedDict):
    type: Literal["text"]
    text: str


class ImageBlock(TypedDict):
    type: Literal["image"]
    mimeType: str
    data: str


Block = TextBlock | ImageBlock | Json
"""A prompt's other blocks go back as the client sent them."""


class TextContent(TypedDict):
    type: Literal["content"]
    content: TextBlock


class TerminalContent(TypedDict):
    type: Literal["terminal"]
    terminalId: str


class SessionContent(TypedDict):
    type: Literal["session"]
    sessionId: str


class Location(TypedDict):
    path: str
    line: NotRequired[int]


class PlanEntry(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]
    priority: Literal["medium"]


# Questions


class PermissionOption(TypedDict):
    optionId: str
    name: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]


class FormChoice(TypedDict):
    const: str
    title: str
    description: NotRequired[str]


class TextField(TypedDict):
    type: Literal["string"]
    title: str
    oneOf: NotRequired[list[FormChoice]]


class ListField(TypedDict):
    type: Literal["array"]
    title: str
    items: dict[Literal["anyOf"], list[FormChoice]]


class FormSchema(TypedDict):
    type: Literal["object"]
    properties: Json
    """Our own fields, or any that an MCP server asks for."""
    required: NotRequired[list[str]]


class FormRequest(TypedDict):
    mode: Literal["form"]
    toolCallId: str
    message: str
    requestedSchema: FormSchema


# Updates


class Error(TypedDict):
    code: int
    message: str


class State(TypedDict):
    state: Literal["running", "requires_action", "idle"]
    stopReason: NotRequired[StopReason | Literal["error"]]
    error: NotRequired[Error]


class Cancellable(TypedDict, total=False):
    cancel: Supported


class SubagentUpdate(TypedDict):
    sessionUpdate: Literal["subagent_update"]
    sessionId: str
    title: str
    state: State
    capabilities: Cancellable


class SessionMessage(TypedDict):
    sessionUpdate: Literal["session_message"]
    messageId: str
    senderSessionId: str
    content: list[Block]


class SessionInfoUpdate(TypedDict):
    sessionUpdate: Literal["session_info_update"]
    title: NotRequired[str]
    _meta: NotRequired[Json]


class Cost(TypedDict):
    amount: float
    currency: str


class UsageUpdate(TypedDict):
    sessionUpdate: Literal["usage_update"]
    used: int
    size: int
    cost: NotRequired[Cost]


class ConfigOptionUpdate(ConfigOptions):
    sessionUpdate: Literal["config_option_update"]


class CommandsUpdate(TypedDict):
    sessionUpdate: Literal["available_commands_update"]
    availableCommands: Sequence[Command]


class CompactionUpdate(TypedDict):
    sessionUpdate: Literal["compaction_update"]
    compactionId: str
    status: Literal["in_progress", "completed", "failed", "cancelled"]
    summary: NotRequired[list[TextBlock]]
    error: NotRequired[str]


class Notice(TypedDict):
    sessionUpdate: Literal["notice"]
    severity: Literal["info", "warning", "error"]
    title: str
    description: NotRequired[str]


Update = (
    CompactionUpdate
    | Notice
    | SubagentUpdate
    | SessionMessage
    | SessionInfoUpdate
    | UsageUpdate
    | ConfigOptionUpdate
    | CommandsUpdate
)
