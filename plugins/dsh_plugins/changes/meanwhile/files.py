"""How the files that the model knows differ from what it believes them to hold."""

import hashlib
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from dsh_acp.kernel import Failure
from dsh_acp.lib import text
from dsh_acp.lib.patches import diff_of, hunks
from dsh_acp.seams.edits import MAX_KEPT_BYTES, FilesNoticed, Seen, keep_copy
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session

MAX_FILES = 100
MAX_CHARACTERS_OF_A_FILE = 2000
MAX_CHARACTERS = 6000
EDITOR_SECONDS = 1

OPENING = (
    "These files have changed since you saw them. The user or another program did that, perhaps to "
    "reject an edit of yours. Keep these changes unless you are asked otherwise."
)


async def tell_of_changes(session: Session, files: Files, beliefs: dict[Path, Seen]) -> None:
    latest = list(beliefs)[-MAX_FILES:]
    found: dict[Path, bytes | None] = {}

    async def look(path: Path) -> None:
        with suppress(OSError, Failure):  # the model's next read will say what is wrong with it
            found[path] = await _as_the_user_sees(files, path)

    async with anyio.create_task_group() as looks:
        for path in latest:
            looks.start_soon(look, path)

    reports, hashes, room = [], {}, MAX_CHARACTERS
    for path in filter(found.__contains__, reversed(latest)):
        belief, data = beliefs[path], found[path]
        hash = "" if data is None else hashlib.sha256(data).hexdigest()
        if hash == belief.expected:
            continue
        hashes[str(path)] = hash
        name, diff = session.label(path), None
        # Only a read shows that the policy lets the model see the text.
        if data is not None and belief.read and await _is_plainly_inside(session, files, path):
            diff = await run_sync(_diff, session, belief.expected, data)
        if data is None:
            reports.append(f"{name} was deleted.")
        elif diff is None or len(diff) > min(room, MAX_CHARACTERS_OF_A_FILE):
            reports.append(f"{name} has changed. Read it again before you rely on it.")
        elif diff:
            reports.append(f"{name}:\n{diff.rstrip()}")
            room -= len(diff)
    if reports:
        session.append(Reminder("changed files", "\n\n".join([OPENING, *reports])))
    if hashes:
        session.append(FilesNoticed(hashes))


async def _as_the_user_sees(files: Files, path: Path) -> bytes | None:
    if not await files.stat(path):
        return None
    # An editor may be silent, or hold unsaved text that conflicts with the disk.
    with anyio.move_on_after(EDITOR_SECONDS), suppress(OSError):
        return await files.read(path)
    if path in await files.unsaved():  # the saved file would look as if that text had been removed
        raise TimeoutError
    return await files.read_saved(path)


async def _is_plainly_inside(session: Session, files: Files, path: Path) -> bool:
    """A path that has become a link may lead to something that the model must not read."""
    if not path.is_relative_to(session.cwd):
        return False
    real, workspace = await files.resolve_all([path, session.cwd])
    return real == workspace / path.relative_to(session.cwd)


def _diff(session: Session, old_hash: str, new: bytes) -> str | None:
    if len(new) > MAX_KEPT_BYTES or text.is_binary(new):
        return None
    keep_copy(session, new)  # the next change is compared with it
    try:
        old = session.blob(old_hash) if old_hash else b""
    except OSError:
        return None
    diff = diff_of(Path(), old, new)
    return hunks(diff) if diff else None
