"""Rules that do not always apply. One with globs waits until such a file is touched."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.lib import frontmatter, globs
from dsh_acp.lib.setup_files import SetupFiles
from dsh_acp.seams.markdown import code
from dsh_acp.seams.setup import SetupFile

MAX_DESCRIPTION = 300


class PathRule(Struct, frozen=True):
    path: Path
    files: SetupFiles
    base: Path
    patterns: tuple[str, ...]
    description: str = ""
    """Of a rule without globs, by which the model may choose to read it."""

    def as_setup_file(self) -> SetupFile:
        if self.patterns:
            return SetupFile(self.path, f"instructions for {', '.join(map(code, self.patterns))}")
        if self.description:
            return SetupFile(self.path, "instructions that the model may choose")
        return SetupFile(
            self.path, "instructions", "it has no globs, so attach it when you want it"
        )

    def is_about(self, touched: Iterable[Path]) -> bool:
        anchored = [f"./{pattern.strip('/')}" for pattern in self.patterns]
        try:
            return any(map(globs.matcher(anchored, [self.base]), map(str, touched)))
        except Exception:  # braces past the library's limit: better sent than lost
            return True


async def path_rule(
    files: SetupFiles, path: Path, base: Path, *, is_claudes: bool
) -> PathRule | None:
    """The paths that a rule file applies to. None if it always applies, or its header is broken."""
    with suppress(Failure, OSError):
        fields, _ = frontmatter.parse(await files.read(path))
        written = fields.get("paths") or fields.get("applyto") or fields.get("globs")
        patterns = [each.strip("\"'") for each in frontmatter.listed(written, separators=",")]
        if is_claudes:
            return PathRule(path, files, base, tuple(patterns)) if patterns else None
        is_for_all = not {"**", "**/*", "*"}.isdisjoint(patterns)
        if not (is_for_all or str(fields.get("alwaysapply")).lower() == "true"):
            anywhere = tuple(each if "/" in each else f"**/{each}" for each in patterns)
            description = " ".join(str(fields.get("description") or "").split())
            return PathRule(path, files, base, anywhere, description[:MAX_DESCRIPTION])
    return None
