"""What clients send. Unknown fields are ignored, and a null is as good as a missing field."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from dsh_acp.lib.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.data import Json
from dsh_acp.seams.sessions import Opening

P = TypeVar("P", bound="Params")
Folder = Annotated[str, Meta(pattern=r"^[^\x00\ud800-\udfff]*$", max_length=4096)]


class Params(Struct, rename="camel"):
    pass


def parse(params: Json, kind: type[P]) -> P:
    try:
        return msgspec.convert({k: v for k, v in params.items() if v is not None}, kind)
    except msgspec.ValidationError as error:
        raise RpcError(BAD_PARAMS, f"Bad params: {error}") from None


def absolute(folder: str, what: str) -> Path:
    if not Path(folder).is_absolute():
        raise RpcError(BAD_PARAMS, f"{what} is not absolute: {folder}")
    return Path(folder)


class Initialize(Params):
    protocol_version: Annotated[int, Meta(ge=0, le=65535)]
    client_capabilities: Any = None
    client_info: Any = None


class Authenticate(Params):
    method_id: str


class TextBlock(Params):
    type: Literal["text"]
    text: str


class SystemPrompt(Params):
    mode: Literal["append"]
    content: list[TextBlock]


class Open(Params):
    cwd: Folder
    additional_directories: tuple[Folder, ...] = ()
    mcp_servers: tuple[Json, ...] = ()
    system_prompt: Json | None = None

    def opening(self, id: str | None = None) -> Opening:
        cwd = absolute(self.cwd, "The workspace")
        directories = tuple(
            absolute(folder, "An additional directory") for folder in self.additional_directories
        )
        if self.system_prompt is not None:
            parse(self.system_prompt, SystemPrompt)
        return Opening(cwd, id, directories, self.mcp_servers, self.system_prompt)


class Reopen(Open, kw_only=True):
    session_id: str


class Fork(Reopen, kw_only=True):
    cursor_id: Any = None


class Listing(Params):
    cwd: Folder | None = None
    cursor: str | None = None


class SessionParams(Params):
    session_id: str


class Prompt(SessionParams):
    prompt: list[Json]


class SetOption(SessionParams):
    config_id: str
    value: str


class SetMode(SessionParams):
    mode_id: str
