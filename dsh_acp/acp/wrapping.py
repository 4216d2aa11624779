"""Finding the user's own words among those that an editor adds to a prompt.

Zed splits them at each mention. CodeCompanion puts rule files and shared files in blocks of their
own. Avante sends the last few messages again, newest first and each in tags. agentic.nvim adds
notes on the machine and on a selection after the request.
"""

import re
from urllib.parse import parse_qs, unquote

from dsh_acp.seams.data import Json

_AVANTE = re.compile(r"<previous_user_message>(.*)</previous_user_message>\s*", re.DOTALL)
_AVANTE_EXTRAS = ("<previous_user_message>", "<previous_assistant_message>", "<system_context>")
# After it has lost a session, it sends the oldest message first.
_AVANTE_RECOVERING = "<system_context>Continuing from previous ACP session"
_ADDED = (
    *_AVANTE_EXTRAS,
    "<selected_code>",
    "Sharing the following file as context: ",
    "<environment_info>",
    "IMPORTANT: Focus and respect the line numbers",
)
_COMMAND = re.compile(r"/[\w:-]+(\s|$)")


def unwrapped(blocks: list[Json], *, has_history: bool) -> list[Json]:
    """The blocks with Avante's request last and bare, and no messages that the model has seen."""
    numbered = list(enumerate(blocks))
    if _text(blocks[-1]).startswith(_AVANTE_RECOVERING):
        numbered.reverse()
    for at, block in numbered:
        tagged = _AVANTE.fullmatch(_text(block))
        if tagged:
            others = blocks[:at] + blocks[at + 1 :]
            if has_history:
                others = [other for other in others if not _text(other).startswith(_AVANTE_EXTRAS)]
            return [*others, {"type": "text", "text": tagged[1]}]
    return blocks


def typed(blocks: list[Json], *, has_mentions: bool = True) -> str:
    """The last run of text and mentions, or the first if that is a command."""
    runs: list[str] = [""]
    after_text = False
    for block in blocks:
        text = _text(block)
        if text.startswith(_ADDED):
            continue
        if text and after_text:
            runs.append("")
        if text:
            runs[-1] += text
        elif runs[-1] and has_mentions and not _ends_a_command(runs[-1]):
            # A link ahead of all text is an attachment, and must not hide a command.
            runs[-1] += _mention(block)
        after_text = bool(text)
    return runs[0] if _COMMAND.match(runs[0]) else runs[-1]


def _ends_a_command(text: str) -> bool:
    """A mention follows a space, so a link right after `/undo` or `!ls` is an attachment."""
    return bool(_COMMAND.match(text) or text.startswith("!")) and not text.endswith(" ")


def _text(block: Json) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
    return ""


def _mention(block: Json) -> str:
    match block:
        case {"type": "resource_link", "name": str(name)}:
            return f"@{name}"
        case {"type": "resource", "resource": {"uri": str(uri)}}:
            if title := parse_qs(uri.partition("?")[2]).get("name"):  # a thread, or a rule
                return f"@{title[0]}"
            return "@" + unquote(re.split("[?#]", uri)[0].rstrip("/").rpartition("/")[2])
    return ""
