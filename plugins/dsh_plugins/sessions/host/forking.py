"""A fork is a copy of the start of a log, and of the files beside it. It shares nothing."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from dsh_acp.kernel import Failure
from dsh_acp.lib.change_log import changed_in
from dsh_acp.lib.naming import named
from dsh_acp.seams import events
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import Event, Record
from dsh_acp.seams.records import to_line
from dsh_acp.seams.store import Header, NoSuchSession, Store, StoreError
from dsh_acp.seams.transcript import Transcript
from dsh_acp.seams.turns import end_of_turn, turns_in
from dsh_acp.seams.worktrees import WorktreeEntered


async def fork(
    store: Store, header: Header, records: Sequence[Record], turns: int | None, worktree: str
) -> None:
    original, lines = store.read(header.forked_from or "")
    if turns is None and not any(isinstance(each.event, events.TurnEnded) for each in records):
        raise Failure("This session has no finished turn, so there is nothing to fork.")
    end = _last_rest(records) if turns is None else end_of_turn(turns_in(records), turns)
    lines = [_retitled(line) for line in lines[:end]]
    source, target = store.folder(original), store.folder(header)
    transcript = Transcript(record.event for record in records if record.seq < end)
    about_files = await run_sync(_about_the_files, records, end, source, worktree)
    for event in (*_loose_ends(transcript, source, target), *about_files):
        lines.append(to_line(Record(len(lines), header.created, event)))
    await _write(store, original, header, lines)


async def _write(store: Store, original: Header, header: Header, lines: list[Json]) -> None:
    source, target = store.folder(original), store.folder(header)
    journal = store.create(header)
    try:
        copies = await _copy_subagents(store, header, lines)
        lines = [_renamed(line, copies) for line in lines]
        with closing(journal):
            if source.is_dir():
                await run_sync(_copy, source, target)
            journal.append(lines)
            journal.sync()
    except BaseException:
        store.delete(header.id)
        raise


async def _copy_subagents(store: Store, parent: Header, lines: list[Json]) -> dict[str, str]:
    """Copy a fork's subagents as far as its log knows them, so that follow-ups reach the copy."""
    changes = (line for line in lines if line["type"] == events.SubagentChanged.type)
    copies = {}
    for id, until in {line["data"]["session"]: line["time"] for line in changes}.items():
        with suppress(NoSuchSession):  # it never had a prompt, or is gone
            original, its = store.read(id)
            end = next((line["seq"] for line in its if line["time"] > until), len(its))
            header = replace(original, id=os.urandom(8).hex(), parent=parent.id, forked_from=id)
            await _write(store, original, header, its[:end])
            copies[id] = header.id
    return copies


def _renamed(line: Json, copies: dict[str, str]) -> Json:
    session = line["data"].get("session")
    if not isinstance(session, str) or session not in copies:
        return line
    return {**line, "data": {**line["data"], "session": copies[session]}}


def _last_rest(records: Sequence[Record]) -> int:
    """Where the log ends, without a turn that is still going on."""
    end, in_turn = 0, False
    for record in records:
        if isinstance(record.event, events.Prompted | events.TurnStarted | events.TurnEnded):
            in_turn = not isinstance(record.event, events.TurnEnded)
        if not in_turn:
            end = record.seq + 1
    return end


def _retitled(line: Json) -> Json:
    if line["type"] != events.Titled.type:
        return line
    return {**line, "data": {"title": f"{line['data']['title']} (fork)"}}


def _loose_ends(transcript: Transcript, source: Path, target: Path) -> Iterator[Event]:
    for _ in transcript.prompts:
        yield events.PromptDismissed()
    if encode(str(source)).strip(b'"') in encode(transcript.messages):
        yield events.Reminder("fork", f"The output that was saved in {source} is now in {target}.")


def _about_the_files(
    records: Sequence[Record], end: int, blobs: Path, worktree: str
) -> list[Event]:
    if worktree:
        text = "You now work in a copy of the workspace, with the files as you remember them."
        return [WorktreeEntered(worktree), events.Reminder("fork files", text)]
    later = changed_in((record for record in records if record.seq >= end), blobs)
    if not (paths := [path for path, change in later.items() if change.is_to_a_file]):
        return []
    text = (
        "This conversation was forked from one that went on. So these files are newer than your "
        f"memory of them, and hold another attempt: {named(paths)}. Read them before you go on."
    )
    return [events.Reminder("fork files", text)]


def _copy(source: Path, target: Path) -> None:
    try:
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.part"), dirs_exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot copy {source}: {error}. Free some space and try again.") from None
