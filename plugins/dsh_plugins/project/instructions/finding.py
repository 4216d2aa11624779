"""Which instruction files a folder has, and which of them are sent.

Teams keep near copies for each tool. So of the instructions that always apply, only those of the
first tool that has any are sent, and likewise of the rules for certain files.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dsh_acp.lib.setup_files import SetupFiles
from dsh_acp.lib.setup_places import claude_home

if TYPE_CHECKING:
    from dsh_plugins.project.instructions.path_rules import PathRule

NAMES = ("agents.md", "agents.override.md", "claude.md", "claude.local.md")


class Tool(Struct, frozen=True):
    """Where another tool keeps its instructions. Names are in lower case."""

    files: tuple[str, ...]
    rules: str = ""
    """A folder of rules, whose front matter says where each applies."""
    suffix: str = ".md"


OTHERS = (
    Tool((".rules",)),  # Zed
    Tool((".github/copilot-instructions.md",), ".github/instructions", ".instructions.md"),
    Tool((".cursorrules",), ".cursor/rules", ".mdc"),
    Tool(("gemini.md",)),
)
_FIRST_PARTS = {name.partition("/")[0] for tool in OTHERS for name in (*tool.files, tool.rules)}


class Found(Struct):
    always: list[Path] = []
    rules: "list[PathRule]" = []
    passed_over: dict[Path, Path] = {}
    """Each file that is not sent, with one that is sent in its place."""


async def find(files: SetupFiles, folder: Path, base: Path, *, is_project: bool) -> Found:
    """`base` is where the globs of rules begin."""
    listed, found = await files.names(folder), Found()
    found.always, rules = await _own(files, folder, listed)
    if rules:
        found = await _sorted_out(files, found.always, rules, base, is_claudes=True)
    if not is_project or _FIRST_PARTS.isdisjoint(name.lower().rstrip("/") for name in listed):
        return found
    for tool in OTHERS:
        always = [path for name in tool.files if (path := await _at(files, folder, name))]
        top = await _at(files, folder, f"{tool.rules}/") if tool.rules else None
        rules = await files.markdown_in(top, tool.suffix) if top else []
        theirs = await _sorted_out(files, always, rules, base, is_claudes=False)
        if found.always:
            found.passed_over |= dict.fromkeys(theirs.always, found.always[0])
        if found.rules:
            found.passed_over |= {rule.path: found.rules[0].path.parent for rule in theirs.rules}
        found.always, found.rules = found.always or theirs.always, found.rules or theirs.rules
    return found


async def _own(files: SetupFiles, folder: Path, listed: list[str]) -> tuple[list[Path], list[Path]]:
    paths = [folder / name for name in listed if name.lower() in NAMES]
    if any(path.name.lower() == "agents.override.md" for path in paths):
        paths = [path for path in paths if path.name.lower() != "agents.md"]
    rules = []
    if ".claude/" in listed:
        folder /= ".claude"
        listed = await files.names(folder)
        paths += [folder / name for name in listed if name.lower() == "claude.md"]
    if "rules/" in listed and (folder.name == ".claude" or folder == claude_home()):
        rules = await files.markdown_in(folder / "rules")
    return sorted(paths, key=lambda path: NAMES.index(path.name.lower())), rules


async def _sorted_out(
    files: SetupFiles, always: list[Path], rules: list[Path], base: Path, *, is_claudes: bool
) -> Found:
    from dsh_plugins.project.instructions.path_rules import path_rule

    found = Found(list(always))
    for path in rules:
        if rule := await path_rule(files, path, base, is_claudes=is_claudes):
            found.rules.append(rule)
        else:
            found.always.append(path)
    return found


async def _at(files: SetupFiles, folder: Path, name: str) -> Path | None:
    """Find a lower-case name in any letter case. The name of a folder ends in a slash."""
    first, slash, rest = name.partition("/")
    real = next((each for each in await files.names(folder) if each.lower() == first + slash), None)
    if real is None:
        return None
    return await _at(files, folder / real, rest) if rest else folder / real
