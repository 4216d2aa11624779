"""Messages of version 1 alone."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from dsh_acp.acp.messages import shared
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import StopReason, ToolKind

# The handshake


class SessionCapabilities(shared.SessionExtras):
    list: shared.Supported
    resume: shared.Supported
    close: shared.Supported


class Capabilities(TypedDict):
    loadSession: bool
    auth: dict[Literal["logout"], shared.Supported]
    promptCapabilities: dict[Literal["image", "audio", "embeddedContext"], bool]
    mcpCapabilities: dict[Literal["http", "sse"], bool]
    sessionCapabilities: SessionCapabilities


class AuthMethod(shared.AuthMethod):
    id: str


class Initialized(TypedDict):
    protocolVersion: Literal[1]
    agentInfo: shared.Implementation
    agentCapabilities: Capabilities
    authMethods: list[AuthMethod]


# Sessions


class ConfigOption(shared.Picker):
    id: str


class Mode(shared.Labelled):
    id: str


class Modes(TypedDict):
    currentModeId: str
    availableModes: list[Mode]


class CommandInput(TypedDict):
    hint: str


class Command(shared.Command):
    input: NotRequired[CommandInput]


class Opened(shared.ConfigOptions):
    modes: NotRequired[Modes]


class Usage(TypedDict):
    totalTokens: int
    inputTokens: int
    outputTokens: int
    cachedReadTokens: int


class PromptResponse(TypedDict):
    stopReason: StopReason
    usage: NotRequired[Usage]


# Files


class ReadFile(TypedDict):
    sessionId: str
    path: str


class WriteFile(ReadFile):
    content: str


# Tool calls


class DiffContent(TypedDict):
    type: Literal["diff"]
    path: str
    newText: str
    oldText: NotRequired[str]


Content = DiffContent | shared.TextContent | shared.TerminalContent | shared.SessionContent


class TerminalInfo(TypedDict):
    terminal_id: str
    cwd: str | None


class TerminalOutput(TypedDict):
    terminal_id: str
    data: str


class TerminalExit(TypedDict):
    terminal_id: str
    exit_code: NotRequired[int]
    signal: NotRequired[str]


class TerminalMeta(TypedDict, total=False):
    """Zed's extension for a terminal that the agent feeds."""

    terminal_info: TerminalInfo
    terminal_output: TerminalOutput
    terminal_exit: TerminalExit


class ToolCall(TypedDict):
    toolCallId: str
    title: str
    kind: ToolKind
    status: Literal["pending"]
    content: Sequence[Content]
    locations: list[shared.Location]
    rawInput: Json
    _meta: NotRequired[TerminalMeta]


class NewToolCall(ToolCall):
    sessionUpdate: Literal["tool_call"]


class ToolCallChange(TypedDict, total=False):
    title: str
    status: Literal["pending", "in_progress", "completed", "failed"]
    content: Sequence[Content]
    _meta: TerminalMeta


class ToolCallUpdate(ToolCallChange):
    sessionUpdate: Literal["tool_call_update"]
    toolCallId: str


class PermissionRequest(TypedDict):
    toolCall: ToolCall
    options: list[shared.PermissionOption]


# Other updates


class Chunk(TypedDict):
    sessionUpdate: Literal["user_message_chunk", "agent_message_chunk", "agent_thought_chunk"]
    content: shared.Block
    _meta: NotRequired[Json]


class Plan(TypedDict):
    sessionUpdate: Literal["plan"]
    entries: list[shared.PlanEntry]


class ModeUpdate(TypedDict):
    sessionUpdate: Literal["current_mode_update"]
    currentModeId: str


Update = shared.Update | Chunk | NewToolCall | ToolCallUpdate | Plan | ModeUpdate
