"""One folder's instruction files, with what they import, as one text."""

import re
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib.setup_files import Complaints, SetupFiles, as_text, skipped
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session

MAX_CHARACTERS = 64_000
MAX_DEPTH = 5
MAX_IMPORTS = 100

_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s\0]){1,1000})")


class Reader:
    def __init__(
        self, session: Session, files: SetupFiles, complaints: Complaints, seen: set[str]
    ) -> None:
        self._session, self._files, self._complaints = session, files, complaints
        self.seen = seen
        """Texts that the model has. This catches copies, links and circles of imports alike."""
        self._sections: list[str] = []
        self._room, self._imports = MAX_CHARACTERS, 0

    async def render(self, paths: list[Path], scope: Path | None) -> str:
        for path in paths:
            await self._add(path, 0)
        heading = (
            f"Follow these instructions for work in {scope}. Those of a deeper folder win."
            if scope
            else "Follow the user's own instructions."
        )
        return "\n\n".join([heading, *self._sections]) if self._sections else ""

    async def _add(self, path: Path, depth: int) -> None:
        label = self._session.label(path)
        try:
            text = as_text(await self._files.read(path))
        except (Failure, OSError) as error:
            # Most words after an @ are not files, but people and packages.
            if not depth or isinstance(error, Failure | PermissionError):
                self._complaints.tell(skipped(label, error))
            return
        if not text or text in self.seen:
            return
        self.seen.add(text)
        kept = text[: self._room]
        self._room -= len(kept)
        self._sections.append(f"From {label}:\n{kept}")
        if kept != text:
            self._sections[-1] += "\n(Cut here. Read the file for the rest.)"
            limit = f"a folder's instructions can have {MAX_CHARACTERS:,} characters"
            self._complaints.tell(f"{code(label)} is cut: {limit}.")
        for name in _imports(kept):
            self._imports += 1
            if depth == MAX_DEPTH or self._imports > MAX_IMPORTS:
                limit = f"they can be {MAX_DEPTH} deep, and {MAX_IMPORTS} in all"
                self._complaints.tell(f"Imports in {code(label)} are skipped: {limit}.")
                break
            target = Path.home() / name[2:] if name.startswith("~/") else path.parent / name
            await self._add(Path(normpath(target)), depth + 1)


def _imports(text: str) -> Iterator[str]:
    for name in dict.fromkeys(_IMPORT.findall(_CODE.sub(" ", text))):
        yield name.replace("\\ ", " ").rstrip(".,;:!?)")
