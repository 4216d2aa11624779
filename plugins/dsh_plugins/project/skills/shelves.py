"""What is in a `skills` or a `commands` folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.seams import frontmatter
from dsh_acp.seams.setup_files import MAX_DEPTH, MAX_FOLDERS, SetupFiles

MAX_DESCRIPTION = 1024


class Skill(Struct, frozen=True):
    """A command file is one too, but only the user can call it."""

    name: str
    description: str
    hint: str
    path: Path
    files: SetupFiles
    for_model: bool
    for_user: bool

    async def text(self) -> str:
        return frontmatter.parse(await self.files.read(self.path))[1]


async def paths(files: SetupFiles, shelf: Path, skills: bool, known: Iterable[Path]) -> list[Path]:
    """The folder of a `known` skill is not listed again, since that may be a round trip."""
    if not skills:
        return await files.markdown_in(shelf)
    mains = {path.parent: path for path in known if path.name.lower() == "skill.md"}
    found, folders = [], [shelf]
    for folder in folders:
        if folder in mains:
            found.append(mains[folder])
            continue
        names = [name for name in await files.names(folder) if not name.startswith(".")]
        if main := next((name for name in names if name.lower() == "skill.md"), None):
            found.append(folder / main)
            continue
        if len(folder.parts) - len(shelf.parts) < MAX_DEPTH:
            inner = [folder / name for name in names if name.endswith("/")]
            folders += inner[: MAX_FOLDERS - len(folders)]
    return found


async def load(files: SetupFiles, shelf: Path, path: Path, is_skill: bool) -> Skill:
    fields, text = frontmatter.parse(await files.read(path))

    def field(key: str) -> str:
        return " ".join(str(fields.get(key, "")).split())

    description = field("description") or text.partition("\n")[0].lstrip("# ")
    if not description:
        raise Failure("it is empty")
    if is_skill:
        name = field("name") or path.parent.name
    else:
        name = ":".join(path.relative_to(shelf).with_suffix("").parts)
    return Skill(
        re.sub(r"[^\w.:-]+", "-", name.lower())[:100],
        description[:MAX_DESCRIPTION],
        field("argument-hint") or "arguments",
        path,
        files,
        for_model=is_skill and field("disable-model-invocation").lower() not in ("true", "yes"),
        for_user=field("user-invocable").lower() not in ("false", "no"),
    )
