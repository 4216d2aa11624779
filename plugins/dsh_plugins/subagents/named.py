"""Named agents: Markdown files under `agents/`, in Claude Code's format.

The text is added to the system prompt. `tools` and `disallowedTools` narrow what it may use, and
`model` picks its model.
"""

import re
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import frontmatter
from dsh_acp.lib.claude_names import is_named, names_for
from dsh_acp.lib.setup_files import Complaints, SetupFiles, WorkspaceFiles, prefix_of, skipped
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import FindSetupFiles, SetupFile
from dsh_acp.seams.subagents import AgentKind, Delegate, FindAgents, Subagents
from dsh_acp.seams.trust import Trust

needs = (Boundary, Files, Session, Subagents, Trust)

MAX_DESCRIPTION = 300

# These reach only the tools that the agent may use anyway.
_LEAD_TO_OTHERS = ("run_code", "mcp_search", "mcp_call")


def apply(ctx: Context) -> None:
    subagents, session = ctx[Subagents], ctx[Session]
    complaints = Complaints(session)
    searched = False
    problems: list[str] = []

    def register(path: Path, data: bytes, prefix: str) -> None:
        fields, instructions = frontmatter.parse(data)
        if not fields and path.name.lower() == "readme.md":
            return
        if not fields.get("description"):
            raise Failure("it has no `description`")
        tools = fields.get("tools", fields.get("allowed-tools"))
        allowed = set() if tools == [] else _names(tools or "*")
        refused = _names(fields.get("disallowedtools") or fields.get("disallowed-tools"))
        # A rule such as `Bash(git *)` is not followed, so it allows nothing and refuses the tool.
        refused = {name.partition("(")[0] for name in refused}

        def may_use(tool: str) -> bool:
            listed = is_named(names_for(tool), allowed) or tool in _LEAD_TO_OTHERS
            return listed and not is_named(names_for(tool), refused)

        async def run(task: Delegate) -> str:
            task.instructions, task.may_use = instructions, may_use
            task.model = task.model or str(fields.get("model") or "")
            return await subagents.kinds[""].run(task)

        description = _summary(str(fields["description"]))
        name = f"{prefix}{fields.get('name') or path.stem}"
        subagents.register(ctx, AgentKind(name, description, run))

    async def find() -> dict[Path, SetupFiles]:
        found: dict[Path, SetupFiles] = {}
        for files, folder in await WorkspaceFiles(ctx).setup_folders():
            found |= dict.fromkeys(await files.markdown_in(folder / "agents"), files)
        return found

    async def load() -> None:
        nonlocal searched
        if searched:
            return
        problems.clear()
        for path, files in (await find()).items():
            try:
                register(path, await files.read(path), prefix_of(files))
            except (Failure, OSError) as error:
                problems.append(skipped(session.label(path), error))
        searched = True

    @ctx.on(FindAgents)
    async def offer(_: FindAgents) -> None:
        await load()
        complaints.tell_skipped(problems, "agent")

    @ctx.on(FindSetupFiles)
    async def found(_: FindSetupFiles) -> list[SetupFile]:
        return [SetupFile(folder, "agents") for folder in {path.parent for path in await find()}]

    @ctx.on(Checkup)
    async def check(_: Checkup) -> list[Finding]:
        await load()
        return [Finding("agent", problem, "Fix the file.") for problem in problems]


def _summary(description: str) -> str:
    before_examples = re.split(r"(?:Examples?:)?(?:\s|\\n)*<example", description, maxsplit=1)[0]
    return " ".join((before_examples or description).split())[:MAX_DESCRIPTION]


def _names(value: object) -> set[str]:
    """`Read, Grep`, `Read Bash(git diff)`, or a list."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return set(re.findall(r"[\w*?.-]+(?:\([^)]*\)?)?", text.lower()))
