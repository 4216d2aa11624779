"""Claude Code's names for our tools. Hooks and agent files that were written for it use them."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

_NAMES = {
    "read": ("Read",),
    "write": ("Write",),
    "edit": ("Edit", "MultiEdit"),
    "multi_edit": ("MultiEdit", "Edit"),
    "apply_patch": ("Edit", "Write"),
    "str_replace_editor": ("Edit", "Write"),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "bash": ("Bash",),
    "job_output": ("TaskOutput", "BashOutput"),
    "job_kill": ("TaskStop", "KillShell"),
    "todo_write": ("TodoWrite",),
    "lsp": ("LSP",),
    "skill": ("Skill",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
    "ask_user_question": ("AskUserQuestion",),
    "exit_plan_mode": ("ExitPlanMode",),
    "subagent": ("Task", "Agent"),
    "mcp_resource": ("ReadMcpResourceTool", "ListMcpResourcesTool"),
    "workflow": ("Workflow",),
}
_ONLY_THEIRS = ("NotebookEdit", "NotebookRead", "LS", "SlashCommand", "EnterPlanMode", "ToolSearch")


def names_for(tool: str) -> tuple[str, ...]:
    """Every name that a tool goes by: Claude Code's first, if it has one, and ours last."""
    return (*_NAMES.get(tool, ()), tool)


def is_named(names: Iterable[str], globs: Collection[str]) -> bool:
    """Whether a lower-case glob names the tool. `mcp__docs` names all of that server's tools."""
    servers = [glob for glob in globs if glob.startswith("mcp__") and glob.count("__") == 1]
    globs = [*globs, *(f"{server}__*" for server in servers)]
    return any(fnmatchcase(name.lower(), each) for name in names for each in globs)


def is_a_tool(name: str) -> bool:
    """Whether Claude Code has a tool of this name, with or without a counterpart here."""
    known = [*(each for names in _NAMES.values() for each in names), *_ONLY_THEIRS]
    return name.lower() in map(str.lower, known)
