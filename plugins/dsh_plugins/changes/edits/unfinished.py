"""Completes the record of an edit that a full disk, a dropped link, Stop or a kill cut short.

The log says what an edit is about to do before it writes. If the files could not be read or
recorded afterwards, they are compared with that plan before the next turn or change.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import structs

from dsh_acp.kernel import Next
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, Changes, FilesChanged, State
from dsh_acp.seams.events import Event
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.store import StoreError
from dsh_acp.seams.tools import Result
from dsh_plugins.changes.edits.writing import Writing

USUAL_MODE = 0o644


class EditPlanned(Event, frozen=True):
    """An edit is about to make these changes. A `mode` of 0 is not known."""

    type = "files/editing"
    lasting = True
    call: str
    changes: str


class EditRecorded(Event, frozen=True):
    """The log holds all that this edit did."""

    type = "files/edited"
    lasting = True
    call: str


class UnfinishedEdits:
    def __init__(self, session: Session, files: Files, changes: Changes) -> None:
        self._session, self._files, self._changes = session, files, changes
        recorded = {event.call for event in session.all(EditRecorded)}
        self._plans = {
            e.call: e.changes for e in session.all(EditPlanned) if e.call not in recorded
        }

    async def follow(self, call: str, writing: Writing, record_and_run: Next[Result]) -> Result:
        plan: dict[Path, Change] = {}
        saved, start = "", len(self._session.all(FilesChanged))

        async def announce() -> None:
            nonlocal saved
            plan.update(await self._plan(writing))
            name = self._changes.save(list(plan.values()))
            self._session.append(EditPlanned(call, name))
            saved = name

        writing.before_first_write = announce
        could_record, was_stopped = True, False
        try:
            return await record_and_run()
        except StoreError:
            could_record = False
            raise
        except anyio.get_cancelled_exc_class():
            was_stopped = True
            raise
        finally:
            if saved:
                self._plans[call] = saved
                if could_record:
                    written = {plan[path].path: plan[path].after for path in writing.written}
                    is_complete = self._conclude(call, self._logged(call, start), written)
                    # An editor may still carry out a write that Stop gave up waiting for.
                    if is_complete and not was_stopped:
                        self._close(call)

    async def settle(self) -> None:
        for call, name in list(self._plans.items()):
            with suppress(OSError):  # the target is still out of reach
                plan = self._changes.load(name)
                now = await self._changes.capture([change.path for change in plan], keep=True)
                if call in self._plans and UNKNOWN not in now.values():
                    self._changes.log(call, _missing(plan, self._logged(call), now))
                    self._close(call)

    def _conclude(self, call: str, logged: dict[str, Change], written: dict[str, State]) -> bool:
        """Where the files could not be read afterwards, log what the writes' answers said.

        Returns whether all of them could be read.
        """
        known = []
        for path, change in logged.items():
            if change.after == UNKNOWN and change.before != UNKNOWN:
                state = written.get(path, change.before)
                known.append(Change(path, UNKNOWN, _with_mode(state, change.before)))
        self._changes.log(call, known)
        return not known

    def _close(self, call: str) -> None:
        self._session.append(EditRecorded(call))
        del self._plans[call]

    def _logged(self, call: str, start: int = 0) -> dict[str, Change]:
        """The call's last change to each path."""
        events = (event for event in self._session.all(FilesChanged)[start:] if event.call == call)
        return {c.path: c for event in events for c in self._changes.load(event.changes)}

    async def _plan(self, writing: Writing) -> dict[Path, Change]:
        states = {folder: (ABSENT, State("folder")) for folder in writing.new_folders}
        for step in writing.steps:
            before = _state(step.old, step.mode)
            after = _state(step.new, step.mode)
            # With the likely mode, the plan and the record of a new file are one blob.
            states[step.path] = before, _with_mode(after, before) if before == ABSENT else after
        root, *real_paths = await self._files.resolve_all([self._session.cwd, *states])
        plan = {}
        for path, real in zip(states, real_paths, strict=True):
            name = real.relative_to(root) if real.is_relative_to(root) else real
            plan[path] = Change(str(name), *states[path])
        return plan


def _missing(
    plan: Sequence[Change], logged: dict[str, Change], now: dict[str, State]
) -> list[Change]:
    """The changes that lead from what the log says to what the files are."""
    missing = []
    for planned in plan:
        path, state = planned.path, now[planned.path]
        last = logged[path].after if path in logged else _with_mode(planned.before, state)
        is_planned = _is_like(state, planned.before) or _is_like(state, planned.after)
        if state != last and is_planned:
            missing.append(Change(path, last, state))
        elif state != last and path not in logged:
            # A formatter or the user has been at it, so only the old version is certain.
            missing.append(Change(path, last, state, uncertain=True))
    return missing


def _state(data: bytes | None, mode: int | None) -> State:
    return ABSENT if data is None else State("file", mode or 0, hashlib.sha256(data).hexdigest())


def _with_mode(state: State, other_version: State) -> State:
    """A write keeps a file's permissions."""
    if state.kind != "file" or state.mode:
        return state
    return structs.replace(state, mode=other_version.mode or USUAL_MODE)


def _is_like(state: State, other: State) -> bool:
    return (state.kind, state.content) == (other.kind, other.content)
