"""Claude Code's names for our tools. Hooks and agent files that were written for it use them."""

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
}


def names_for(tool: str) -> tuple[str, ...]:
    """Every name that a tool goes by: Claude Code's first, if it has one, and ours last."""
    return (*_NAMES.get(tool, ()), tool)
