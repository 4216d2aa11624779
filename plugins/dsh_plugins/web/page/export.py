"""A Trajectory as one file: the page's own modules and stylesheet, and the log as data."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Iterator

from dsh_acp.kernel import Context
from dsh_acp.seams import events
from dsh_acp.seams.data import Json, encode
from dsh_plugins.web.page import STATIC, markdown
from dsh_plugins.web.page.trace import Family

IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
DOCUMENT = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src {script_hash}; \
style-src {style_hash}; img-src data:; base-uri 'none'; form-action 'none'; \
require-trusted-types-for 'script'; trusted-types 'none'">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Trajectory</title>
<style>{style}</style>
<body>
<script type="application/json" id="log">{log}</script>
<script type="application/json" id="markdown">{trees}</script>
<script type="module">{script}</script>
"""


def document(ctx: Context, id: str) -> str:
    batches = Family(ctx, id).news()
    texts = dict.fromkeys(text for batch in batches for text in _markdown_in(batch["lines"]))
    trees = [(text, markdown.tree(text)) for text in texts if text]
    script, style = _joined("exported.js", set()), (STATIC / "style.css").read_text("utf-8")
    hashes = {"script_hash": _hash(script), "style_hash": _hash(style)}
    data = {"log": _embedded(batches), "trees": _embedded(trees)}
    return DOCUMENT.format(script=script, style=style, **data, **hashes)


def _markdown_in(lines: list[Json]) -> Iterator[str]:
    """The texts that the Trajectory draws as Markdown. A file has no server to parse them."""
    for line in lines:
        data = line["data"]
        if line["type"] == events.Replied.type:
            yield data["message"].get("text", "")
            yield data["message"].get("reasoning", "")
        elif line["type"] not in (events.Chunk.type, events.ToolOutput.type):
            texts = (data.get(key) for key in ("text", "detail", "folded"))
            yield from (text for text in texts if isinstance(text, str))


def _embedded(value: object) -> str:
    # With no `<` in it, no text of the log can end its element or open a comment.
    return encode(value).decode().replace("<", "\\u003c")


def _joined(module: str, seen: set[str]) -> str:
    """A module with its imports replaced by their source. They then share one namespace."""
    if module in seen:
        return ""
    seen.add(module)
    return IMPORT.sub(lambda found: _joined(found[1], seen), (STATIC / module).read_text("utf-8"))


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
