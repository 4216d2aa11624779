"""Keeps a workspace's notes in one Markdown file in the agent's home, a line each."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.places import Places
from dsh_acp.lib.secrets import redact
from dsh_acp.lib.setup_files import as_text, read_local, skipped
from dsh_acp.lib.storage import locked, save
from dsh_acp.seams.config import Home
from dsh_acp.seams.memory import Memory
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opened

needs = (Home, Session)
provides = (Memory,)

FORMAT = 1
MAX_CHARACTERS = 16_000


class MarkdownMemory(Memory):
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def place(self) -> str:
        return str(self._path)

    async def read(self) -> str:
        text = self._text()
        if len(text) > MAX_CHARACTERS:
            return f"{text[:MAX_CHARACTERS]}\n(The rest is cut.)"
        return text

    async def change(self, add: str = "", remove: str = "") -> None:
        with locked(self._path.parent / ".lock"):  # other windows keep notes too
            text = _changed(self._text(), " ".join(redact(add).split()), remove.strip())
            notes = f"<!-- dsh-acp notes {FORMAT} -->\n{text}\n"
            save(self._path, notes.encode(errors="replace"))

    def _text(self) -> str:
        try:
            text = as_text(read_local(self._path))
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except (Failure, OSError) as error:
            raise Failure(skipped(str(self._path), error)) from None
        header = re.match(r"<!-- dsh-acp notes (\d{1,9}) -->", text)
        if header and int(header[1]) > FORMAT:
            raise Failure(f"{self._path} is in a newer format. Upgrade dsh-acp to use it.")
        return text[header.end() :].strip() if header else text


def _changed(text: str, add: str, remove: str) -> str:
    lines = text.splitlines()
    if remove:
        found = [line for line in lines if remove in line]
        found = [line for line in found if line in (remove, f"- {remove}")][:1] or found
        if len(found) != 1:
            raise Failure(f"{len(found)} notes contain those words. Quote exactly one.")
        lines.remove(found[0])
    if add and (note := f"- {add.removeprefix('- ')}") not in lines:
        lines.append(note)
        if len("\n".join(lines)) > MAX_CHARACTERS:
            raise Failure(f"The notes can have {MAX_CHARACTERS:,} characters. Remove some first.")
    return "\n".join(lines)


def _notes_of(data: Path, workspace: str) -> Path:
    digest = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:12]
    return data / "memory" / f"{Path(workspace).name[:40]}-{digest}.md"


def apply(ctx: Context) -> None:
    data, workspace = ctx[Home].data, ctx[Session].header.cwd
    notes = _notes_of(data, workspace)
    ctx.provide(Memory, MarkdownMemory(notes))

    @ctx.wrap(Opened)
    async def follow_a_move(_: Opened, next: Next[None]) -> None:
        for former in reversed(Places(data).formerly(Path(workspace))):
            if not notes.exists():
                with suppress(FileNotFoundError):
                    _notes_of(data, former).rename(notes)
        await next()
