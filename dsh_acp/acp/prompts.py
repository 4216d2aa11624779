"""From the content blocks of a prompt to what the model reads."""

from urllib.parse import unquote

from dsh_acp.acp.peer import BAD_PARAMS, RpcError
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Prompted
from dsh_acp.seams.messages import Text


def prompted(blocks: list[Json]) -> Prompted:
    if not blocks:
        raise RpcError(BAD_PARAMS, "The prompt is empty.")
    content = tuple(map(_part, blocks))
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    plain = len(texts) == len(blocks)
    return Prompted(content, "".join(texts), () if plain else tuple(blocks))


def _part(block: Json) -> Text:
    match block:
        case {"type": "text", "text": str(text)}:
            return Text(text)
        case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
            return Text(f"<attachment from={_place(uri)!r}>\n{text}\n</attachment>")
        case {"type": "resource_link", "uri": str(uri)}:
            return Text(f"@{_place(uri)}")
    raise RpcError(BAD_PARAMS, f"This `{block.get('type')}` block of the prompt is not supported.")


def _place(uri: str) -> str:
    return unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri
