"""Messages of version 2 alone."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from dsh_acp.acp.messages import shared
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import ToolKind

# The handshake


class SessionCapabilities(shared.SessionExtras):
    prompt: dict[Literal["image", "audio", "embeddedContext"], shared.Supported]
    mcp: dict[Literal["stdio", "http"], shared.Supported]


class Capabilities(TypedDict):
    session: SessionCapabilities


class AuthMethod(shared.AuthMethod):
    methodId: str


class Initialized(TypedDict):
    protocolVersion: Literal[2]
    info: shared.Implementation
    capabilities: Capabilities
    authMethods: list[AuthMethod]


# Sessions


class ConfigOption(shared.Picker):
    configId: str


class CommandInput(TypedDict):
    type: Literal["text"]
    hint: str


class Command(shared.Command):
    type: Literal["command"]
    input: NotRequired[CommandInput]


class Opened(shared.ConfigOptions):
    availableCommands: list[Command]


class PromptResponse(TypedDict):
    messageId: str


# Tool calls


class FileChange(TypedDict):
    operation: Literal["add", "modify", "move", "delete"]
    path: str
    oldPath: NotRequired[str]


class Patch(TypedDict):
    format: Literal["git_patch"]
    text: str


class DiffContent(TypedDict):
    type: Literal["diff"]
    changes: list[FileChange]
    patch: Patch


Content = DiffContent | shared.TextContent | shared.TerminalContent | shared.SessionContent


class ToolCallChange(TypedDict, total=False):
    name: str
    title: str
    kind: ToolKind
    status: Literal["pending", "in_progress", "completed", "failed", "cancelled"]
    content: Sequence[Content]
    locations: list[shared.Location]
    rawInput: Json
    capabilities: shared.Cancellable | None
    _meta: Json


class ToolCallUpdate(ToolCallChange):
    sessionUpdate: Literal["tool_call_update"]
    toolCallId: str


class ToolCallReference(TypedDict):
    toolCallId: str


class PermissionSubject(TypedDict):
    type: Literal["tool_call"]
    toolCall: ToolCallReference


class PermissionRequest(TypedDict):
    title: str
    description: NotRequired[str]
    subject: PermissionSubject
    options: list[shared.PermissionOption]


# Terminals


class TerminalOutput(TypedDict):
    data: str
    """In base64."""


class ExitStatus(TypedDict, total=False):
    exitCode: int
    signal: str


class TerminalChange(TypedDict, total=False):
    command: str
    cwd: str
    output: TerminalOutput
    exitStatus: ExitStatus
    capabilities: shared.Cancellable | None


class TerminalUpdate(TerminalChange):
    sessionUpdate: Literal["terminal_update"]
    terminalId: str


class TerminalOutputChunk(TerminalOutput):
    sessionUpdate: Literal["terminal_output_chunk"]
    terminalId: str
    _meta: NotRequired[Json]


# Other updates

MessageKind = Literal["user_message", "agent_message", "agent_thought"]


class Message(TypedDict):
    sessionUpdate: MessageKind
    messageId: str
    content: list[shared.Block]
    _meta: NotRequired[Json]


class Chunk(TypedDict):
    sessionUpdate: Literal["agent_message_chunk", "agent_thought_chunk"]
    messageId: str
    content: shared.TextBlock


class Plan(TypedDict):
    type: Literal["items"]
    planId: str
    entries: list[shared.PlanEntry]


class PlanUpdate(TypedDict):
    sessionUpdate: Literal["plan_update"]
    plan: Plan


class StateUpdate(shared.State):
    sessionUpdate: Literal["state_update"]


class ReplayComplete(TypedDict):
    sessionUpdate: Literal["replay_complete"]


Update = (
    shared.Update
    | Message
    | Chunk
    | ToolCallUpdate
    | TerminalUpdate
    | TerminalOutputChunk
    | PlanUpdate
    | StateUpdate
    | ReplayComplete
)
