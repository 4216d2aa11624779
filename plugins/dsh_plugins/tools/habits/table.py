"""Other agents' words for our tools and their arguments, where they have one meaning.

Names are compared without case, `_` and `-`, so `TodoWrite` and `filePath` need no entry.
"""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from dsh_acp.seams.data import Json

Conversion = Callable[[Any], Json | None]
"""From a value to our arguments for it, or None if it has no meaning here."""


class Habits(Struct, frozen=True):
    names: tuple[str, ...] = ()
    """For the tool."""
    arguments: dict[str, tuple[str, ...]] = {}
    """For each of our arguments, and for the fields of the objects in them."""
    conversions: dict[str, Conversion] = {}
    labels: tuple[str, ...] = ()
    """Arguments that only another agent's screen would show."""
    hints: tuple[str, ...] = ()
    """Arguments that cannot change what the call does to the machine. The model is told that they
    had no effect."""


def _line_range(lines: Any) -> Json | None:
    match lines:
        case [int(first), -1]:
            return {"offset": first}
        case [int(first), int(last)]:
            return {"offset": first, "limit": last - first + 1}
    return None


def _pages(pages: Any) -> Json | None:
    span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(pages).replace(" ", ""))
    return _line_range([int(span[1]), int(span[2] or span[1])]) if span else None


def _command(command: Any) -> Json | None:
    match command:
        case ["bash" | "sh" | "/bin/bash", "-c" | "-lc", str(line)]:
            return {"command": line}
        case list() if all(isinstance(word, str) for word in command):
            return {"command": shlex.join(command)}
    return {"command": command}


def _permissions(wanted: Any) -> Json:
    codex = {"require_escalated": "unsandboxed", "use_default": "sandbox"}
    return {"sandbox_permissions": codex.get(str(wanted), wanted)}


def _file_type(name: Any) -> Json | None:
    suffixes = {
        "c": "c,h",
        "cpp": "cpp,cc,cxx,hpp,hh,h",
        "csharp": "cs",
        "js": "js,jsx,mjs,cjs,vue",
        "javascript": "js,jsx,mjs,cjs",
        "kotlin": "kt,kts",
        "markdown": "md,mdx,markdown",
        "py": "py,pyi",
        "python": "py,pyi",
        "ruby": "rb",
        "rust": "rs",
        "ts": "ts,tsx,mts,cts",
        "typescript": "ts,tsx,mts,cts",
        "yaml": "yaml,yml",
    }.get(str(name), str(name))
    return {"include": f"*.{{{suffixes}}}" if "," in suffixes else f"*.{suffixes}"}


def _wait(milliseconds: Any) -> Json | None:
    is_number = isinstance(milliseconds, int | float)
    return {"wait_seconds": min(600, round(milliseconds / 1000))} if is_number else None


def _only(*values: object) -> Conversion:
    """A conversion that drops an argument with one of these values, which ask for the default."""
    return lambda value: {} if value in values else None


def as_json_file(arguments: Json) -> Json:
    """An object can be the content only of a JSON file."""
    content, name = arguments.get("content"), str(arguments.get("file_path")).lower()
    if isinstance(content, dict | list) and name.endswith((".json", ".jsonc", ".ipynb")):
        return arguments | {"content": json.dumps(content, indent=2, ensure_ascii=False) + "\n"}
    return arguments


_FILE = ("path", "file", "filename", "absolute_path", "target_file")
_FOLDER = ("dir", "directory", "dir_path", "folder", "file_path", "target_directory")
_WORKDIR = ("cwd", "working_directory", "directory", "dir_path")
_JOB = ("task_id", "bash_id", "shell_id", "session_id", "id")
_REPLACEMENT = {
    "file_path": _FILE,
    "old_string": ("old_str", "old_text", "old"),
    "new_string": ("new_str", "new_text", "new"),
}
_LISTING = ("ls", "list_dir", "list_directory")
_WHY = ("description", "explanation", "instruction")

DEFAULTS: dict[str, Json] = {name: {"file_path": "."} for name in _LISTING}
"""What another agent's tool assumes, by that tool's name."""

HABITS = {
    "read": Habits(
        ("read_file", "view", "view_file", "view_image", *_LISTING),
        {"file_path": (*_FILE, *_FOLDER), "offset": ("start_line",)},
        {"view_range": _line_range, "pages": _pages},
        labels=_WHY,
        hints=("detail", "depth"),
    ),
    "write": Habits(
        ("write_file", "create", "create_file", "write_to_file"),
        {"file_path": _FILE, "content": ("file_text", "contents", "text")},
        labels=_WHY,
        hints=("sandbox_permissions", "justification"),
    ),
    "edit": Habits(
        ("edit_file", "str_replace", "replace", "search_replace"), _REPLACEMENT, labels=_WHY
    ),
    "multi_edit": Habits(arguments=_REPLACEMENT, labels=_WHY),
    "apply_patch": Habits(
        ("patch",), {"input": ("patch", "patch_text"), "workdir": _WORKDIR}, labels=_WHY
    ),
    "glob": Habits(
        ("find_files", "file_search"),
        {"pattern": ("glob", "glob_pattern"), "path": _FOLDER},
        labels=_WHY,
    ),
    "grep": Habits(
        ("rg", "grep_search", "grep_files", "search_file_content"),
        {
            "pattern": ("query", "regex"),
            "path": _FOLDER,
            "include": ("glob", "include_pattern", "file_pattern"),
            "ignore_case": ("-i", "case_insensitive"),
            "only_matching": ("-o",),
            "before": ("-B",),
            "after": ("-A",),
            "context": ("-C",),
            "head_limit": ("limit", "max_results"),
        },
        {
            "type": _file_type,
            "-n": _only(True, False, "true"),
            "literal_text": _only(False),
            "offset": _only(0),
        },
        labels=_WHY,
    ),
    "bash": Habits(
        ("shell", "shell_command", "exec_command", "run_shell_command", "run_terminal_cmd"),
        {
            "command": ("cmd",),
            "description": ("explanation",),
            "timeoutMs": ("timeout",),
            "workdir": _WORKDIR,
            "run_in_background": ("background", "is_background"),
        },
        {"command": _command, "sandbox_permissions": _permissions, "tty": _only(False)},
        labels=("description",),
        hints=("max_output_tokens", "yield_time_ms", "initial_wait", "prefix_rule", "ignoreError"),
    ),
    "job_output": Habits(
        ("task_output", "bash_output", "write_stdin"),
        {"job_id": _JOB, "wait_for": ("pattern", "until")},
        {
            "timeout": _wait,
            "timeout_ms": _wait,
            "yield_time_ms": _wait,
            "chars": _only(""),
            "block": _only(True),
        },
        hints=("max_output_tokens",),
    ),
    "job_kill": Habits(("task_stop", "kill_shell", "kill_bash"), {"job_id": _JOB}),
    "todo_write": Habits(
        ("update_plan", "write_todos"),
        {"todos": ("plan",), "content": ("step",)},
        labels=("explanation", "activeForm", "priority", "id"),
    ),
    "subagent": Habits(
        ("task", "agent"),
        {
            "agent": ("subagent_type", "agent_type"),
            "prompt": ("message",),
            "fork": ("fork_context",),
            "resume": ("task_id",),
        },
        hints=("model", "reasoning_effort"),
    ),
    "skill": Habits(arguments={"name": ("skill",)}, hints=("args",)),
    "ask_user_question": Habits(labels=("header", "id")),
    "exit_plan_mode": Habits(hints=("allowedPrompts", "planFilePath")),
    "lsp": Habits(
        arguments={"file_path": _FILE, "name": ("query", "new_name", "newName")},
        conversions={
            "operation": lambda name: {
                "operation": {
                    "goToDefinition": "definition",
                    "findReferences": "references",
                    "documentSymbol": "symbols",
                    "workspaceSymbol": "search",
                }.get(str(name), name)
            }
        },
    ),
    "web_fetch": Habits(("fetch",), hints=("prompt", "format")),
    "web_search": Habits(arguments={"queries": ("query",)}),
    "workflow": Habits(labels=("meta",)),
}
