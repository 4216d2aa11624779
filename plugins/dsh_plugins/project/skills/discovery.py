"""What is in a `skills` or a `commands` folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.lib import frontmatter
from dsh_acp.lib.setup_files import SetupFiles, prefix_of
from dsh_acp.seams.data import Json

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

    async def read(self) -> tuple[Json, str]:
        return frontmatter.parse(await self.files.read(self.path))


async def paths(files: SetupFiles, top: Path, skills: bool, known: Iterable[Path]) -> list[Path]:
    """The folder of a `known` skill is not listed again, since that may be a round trip."""
    if not skills:
        return await files.markdown_in(top)
    mains = {path.parent: path for path in known if path.name.lower() == "skill.md"}
    found = []
    async for folder, names in files.walk(top, skip=mains):
        listed = [folder / name for name in names if name.lower() == "skill.md"]
        if folder in mains or listed:
            found.append(mains.get(folder) or listed[0])
            names.clear()
    return found


async def load(files: SetupFiles, top: Path, path: Path, is_skill: bool) -> Skill:
    fields, text = frontmatter.parse(await files.read(path))

    def field(key: str) -> str:
        return " ".join(str(fields.get(key, "")).split())

    description = field("description") or text.partition("\n")[0].lstrip("# ")
    if not description:
        raise Failure("it is empty")
    if is_skill:
        name = field("name") or path.parent.name
    else:
        name = ":".join(path.relative_to(top).with_suffix("").parts)
    return Skill(
        re.sub(r"[^\w.:-]+", "-", f"{prefix_of(files)}{name}".lower())[:100],
        f"{description} {field('when_to_use')}".strip()[:MAX_DESCRIPTION],
        field("argument-hint") or "arguments",
        path,
        files,
        for_model=is_skill and field("disable-model-invocation").lower() not in ("true", "yes"),
        for_user=field("user-invocable").lower() not in ("false", "no"),
    )
