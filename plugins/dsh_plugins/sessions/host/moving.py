"""Brings a workspace's sessions along when its folder has been renamed or moved.

Trust and grants stay behind. They are given again in a moment, and must never reach a stranger.
"""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from dsh_acp.kernel import Context
from dsh_acp.lib.places import Places, is_gone
from dsh_acp.seams.config import Home
from dsh_acp.seams.edits import FileSeen, FilesNoticed
from dsh_acp.seams.events import Event, Record, Reminder, SubagentChanged
from dsh_acp.seams.records import to_line
from dsh_acp.seams.store import Header, Moved, NoSuchSession, Store, StoreError, WorkspaceMoved


def follow(ctx: Context, cwd: Path, id: str | None) -> None:
    """`id` is a session that the user wants to open here."""
    store, places, new = ctx[Store], Places(ctx[Home].data), cwd.resolve()
    old = places.origin_of(new)
    if old is None and id is not None:
        with suppress(NoSuchSession):
            old = _unmarked_origin(store, places, store.summary(id).header, new)
    if old is None:
        return
    headers = list(_sessions_of(store, old))
    if any(map(store.is_claimed, headers)):
        raise StoreError(
            f"This folder was {old}, which is open in another window. Close that first."
        )
    # The copies for undo go first: after a kill, the sessions that are left cause another try.
    ctx.collect_nowait(Moved(str(old), str(new), [header.id for header in headers]))
    for header in reversed(headers):
        _tell(store, header, new)
        store.move(header, new)
    for former in (*places.formerly(old), str(old)):
        places.note(new, formerly=former)
    places.forget(old)


def _unmarked_origin(store: Store, places: Places, header: Header, new: Path) -> Path | None:
    """Earlier releases left no marks. The name, or a file that the session read, has to do."""
    old = Path(header.cwd)
    if old == new or not is_gone(header.cwd) or places.is_known(old):
        return None
    seen = (Path(line["data"]["path"]) for line in store.select(header, FileSeen.type))
    inside = (new / path.relative_to(old) for path in seen if path.is_relative_to(old))
    return old if old.name == new.name or any(map(os.path.exists, inside)) else None


def _sessions_of(store: Store, old: Path) -> Iterator[Header]:
    """The sessions of the old folder, each before its subagents."""
    summaries, cursor = store.page(None, None)
    while cursor:
        more, cursor = store.page(None, cursor)
        summaries += more
    headers = [each.header for each in summaries if each.header.cwd == str(old)]
    seen = {header.id for header in headers}
    for header in headers:
        yield header
        for line in store.select(header, SubagentChanged.type):
            if (child := line["data"]["session"]) not in seen:
                seen.add(child)
                with suppress(NoSuchSession):
                    if (found := store.summary(child).header).cwd == str(old):
                        headers.append(found)


def _tell(store: Store, header: Header, new: Path) -> None:
    with suppress(StoreError):  # a damaged log moves as it is
        _, lines, journal = store.claim(header.id)
        with closing(journal):
            seen = {line["data"]["path"] for line in lines if line["type"] == FileSeen.type}
            text = (
                f"The workspace has moved from {header.cwd} to {new}. Use the new paths, and read "
                "a file again before you replace it."
            )
            told: list[Event] = [
                WorkspaceMoved(header.cwd, str(new)),
                FilesNoticed(dict.fromkeys(seen, "")),  # or each would be reported as deleted
                Reminder("workspace moved", text),
            ]
            now = lines[-1]["time"] if lines else time.time_ns() // 1_000_000
            journal.append([to_line(Record(len(lines) + n, now, e)) for n, e in enumerate(told)])
