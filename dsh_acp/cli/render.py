"""ACP updates, drawn in a terminal."""

import difflib
import os
from typing import TextIO

from dsh_acp.acp.view import FOOTNOTE
from dsh_acp.cli.escaping import harmless
from dsh_acp.seams.data import Json

BOLD, DIM, RED, GREEN = "1", "2", "31", "32"
MAX_OUTPUT_LINES = 12

_MARKS = {"pending": "○", "in_progress": "◐", "completed": "●"}


class Renderer:
    """The agent's words go to `answer`, and all that it does on the way to `activity`."""

    def __init__(self, answer: TextIO, activity: TextIO) -> None:
        self._answer, self._activity = answer, activity
        self._kinds: dict[str, str] = {}
        self._unfinished: TextIO | None = None  # the stream that is in the middle of a line
        self._style = ""

    def show(self, update: Json) -> None:
        match update["sessionUpdate"]:
            case "user_message_chunk":
                self.line(f"> {update['content'].get('text', '(attachment)')}", BOLD)
            case "agent_message_chunk" if FOOTNOTE in update.get("_meta", {}):
                self.line(update["content"]["text"].strip().removeprefix("> "), BOLD)
            case "agent_message_chunk":
                self._write(self._answer, update["content"].get("text", ""))
            case "agent_thought_chunk":
                self._write(self._activity, update["content"].get("text", ""), DIM)
            case "tool_call":
                self._call(update)
            case "tool_call_update" if update.get("status") in ("completed", "failed"):
                self._result(update)
            case "plan":
                for entry in update["entries"]:
                    self.line(f"  {_MARKS[entry['status']]} {entry['content']}", DIM)

    def line(self, text: str, style: str = "") -> None:
        self.end_line()
        self._write(self._activity, f"{text}\n", style)

    def end_line(self) -> None:
        if self._unfinished:
            self._write(self._unfinished, "\n", self._style)

    def _call(self, call: Json) -> None:
        kind = self._kinds[call["toolCallId"]] = call.get("kind", "other")
        self.line(f"{'$' if kind == 'execute' else '•'} {call['title']}", BOLD)
        self._diffs(call)

    def _diffs(self, call: Json, named: bool = False) -> None:
        for diff in (item for item in call.get("content", ()) if item["type"] == "diff"):
            if named:
                self.line(f"• Changed {os.path.relpath(diff['path'])}", BOLD)
            old, new = diff.get("oldText", "").splitlines(), diff["newText"].splitlines()
            for line in list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]:
                self.line(f"  {line}", {"+": GREEN, "-": RED}.get(line[0], DIM))

    def _result(self, update: Json) -> None:
        failed = update["status"] == "failed"
        is_command = self._kinds.pop(update["toolCallId"], "") == "execute"
        if is_command or failed:
            lines = [line for line in texts(update).split("\n") if not line.startswith("```")]
            for line in lines[-MAX_OUTPUT_LINES:]:
                self.line(f"  {line}", RED if failed else DIM)
        if is_command:
            self._diffs(update, named=True)

    def _write(self, stream: TextIO, text: str, style: str = "") -> None:
        if not text:
            return
        if (stream, style) != (self._unfinished, self._style):  # as from a thought to the answer
            self.end_line()
        self._style = style
        self._unfinished = None if text.endswith("\n") else stream
        styled = style and text != "\n" and stream.isatty() and not os.environ.get("NO_COLOR")
        stream.write(f"\x1b[{style}m{harmless(text)}\x1b[0m" if styled else harmless(text))
        stream.flush()


def texts(call: Json) -> str:
    items = (item["content"] for item in call.get("content", ()) if item["type"] == "content")
    return "\n".join(item.get("text", "") for item in items)
