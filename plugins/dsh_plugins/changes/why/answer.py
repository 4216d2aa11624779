"""Finds where a line came from, in the versions of its file that sessions have kept."""

from contextlib import closing
from pathlib import Path
from sqlite3 import Connection

from dsh_acp.kernel import Failure
from dsh_acp.lib import text
from dsh_acp.lib.cache import with_index
from dsh_acp.lib.secrets import redact
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.seams import markdown
from dsh_acp.seams.store import Store
from dsh_plugins.changes.why import story, versions
from dsh_plugins.changes.why.tracing import Trail

MAX_SHOWN_CHARACTERS = 200


def why(
    store: Store, home: Path, index: Path, cwd: Path, path: Path, data: bytes, line: int
) -> str:
    if text.is_binary(data):
        raise Failure(f"{path} is not text.")
    lines = text.decode(data).removesuffix("\n").split("\n")
    if line > len(lines):
        raise Failure(f"{path} ends at line {len(lines)}.")

    def follow(db: Connection) -> str:
        trail = Trail(versions.Versions(db, store, copies, cwd), str(path), data, line - 1)
        return story.tell(store, trail, str(path))

    shown = markdown.block(redact(lines[line - 1]).strip()[:MAX_SHOWN_CHARACTERS], path.suffix[1:])
    with closing(SnapshotStore.of(home, str(cwd.resolve()))) as copies:
        told = with_index(index, versions.TABLES, follow)
    return f"**{markdown.name(str(path))}:{line}**\n\n{shown}\n\n{told}"


def forget(index: Path, id: str) -> None:
    with_index(index, versions.TABLES, lambda db: versions.forget(db, id))
