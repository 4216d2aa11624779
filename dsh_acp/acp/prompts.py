"""From the content blocks of a prompt to what the model reads, and back for a reload."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote

from dsh_acp.acp import wrapping
from dsh_acp.acp.clients import Traits
from dsh_acp.kernel import Failure, Scope
from dsh_acp.lib.peer import BAD_PARAMS, RpcError
from dsh_acp.lib.text import fingerprint
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Prompted
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Image, Part, Text
from dsh_acp.seams.session import Session

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared

MAX_ATTACHMENT_CHARACTERS = 200_000

# Neovim's clients do not encode paths, so a `?` or a `#` may be part of a name.
_FILE = re.compile(r"file://(.*?)(?:\?(\w+=[^#?/]*))?(?:#L(\d+)(?:[:-]L?(\d+))?)?", re.DOTALL)


def prompted(blocks: list[Json], scope: Scope, traits: Traits) -> Prompted:
    if not blocks:
        raise RpcError(BAD_PARAMS, "The prompt is empty.")
    blocks = wrapping.unwrapped(blocks, has_history=bool(scope[Session].transcript.messages))
    content = tuple(_part(block, scope) for block in blocks)
    plain = all(block["type"] == "text" for block in blocks)
    shown = () if plain else tuple(map(_logged, blocks, content))
    typed = wrapping.typed(blocks, has_mentions=not traits.appends_links)
    return Prompted(content, typed, shown, attached=tuple(_attached(blocks)))


def as_sent(prompt: Prompted, blob: Callable[[str], bytes] | None) -> Iterator[shared.Block]:
    """The prompt's blocks. Without a way to get blobs, a word stands for each image."""
    for block in prompt.blocks or [_logged({}, part) for part in prompt.content]:
        yield _image_as_sent(block, blob) if block["type"] == "image" else block


def _image_as_sent(
    logged: Json, blob: Callable[[str], bytes] | None
) -> shared.ImageBlock | shared.TextBlock:
    try:
        data = b64encode(blob(logged["blob"])).decode() if blob else ""
    except OSError:
        data = ""
    if not data:
        return {"type": "text", "text": "(image)"}
    return {"type": "image", "mimeType": logged["mimeType"], "data": data}


def _attached(blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        match block:
            case {"resource": {"text": str(text)}} if len(text) <= MAX_ATTACHMENT_CHARACTERS:
                yield fingerprint(text)


def _logged(block: Json, part: Part) -> Json:
    if isinstance(part, Image):
        return {"type": "image", "mimeType": part.media_type, "blob": part.blob}
    return block or {"type": "text", "text": part.text}


def _part(block: Json, scope: Scope) -> Part:
    match block:
        case {"type": "text", "text": str(text)}:
            return Text(text)
        case {"type": "image", "data": str(data)}:
            return _image(data, scope)
        case {"type": "resource", "resource": {"uri": str(uri), "text": str(text)}}:
            if len(text) > MAX_ATTACHMENT_CHARACTERS:
                text = f"{text[:MAX_ATTACHMENT_CHARACTERS]}\n(The rest is left out.)"
            return Text(f"<attachment from={_place(uri)!r}>\n{text}\n</attachment>")
        case {"type": "resource", "resource": {"blob": str(data), "mimeType": str(kind)}} if (
            kind.startswith("image/")
        ):
            return _image(data, scope)
        case {"type": "resource_link", "uri": str(uri)} | {
            "type": "resource",
            "resource": {"uri": str(uri)},
        }:
            return Text(f"@{_place(uri)}")
    raise RpcError(BAD_PARAMS, f"This `{block.get('type')}` block of the prompt is not supported.")


def _image(data: str, scope: Scope) -> Image:
    try:
        return scope[Images].admit(b64decode(data))
    except ValueError:
        raise RpcError(BAD_PARAMS, "An image in the prompt is not in base64.") from None
    except Failure as failure:
        raise RpcError(BAD_PARAMS, str(failure)) from None


def _place(uri: str) -> str:
    """A file, a folder, a selection or a symbol, as `path:first-last (symbol)`."""
    file = _FILE.fullmatch(uri)
    if file is None:
        return uri
    path, query, first, last = file.groups()
    lines = f":{first}-{last or first}" if first else ""
    symbol = "".join(f" ({name})" for name in parse_qs(query or "").get("symbol", ()))
    return unquote(path) + lines + symbol
