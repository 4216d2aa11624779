"""The session's changes to each file, beside the commit that was checked out at each of them."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.versions import version_of
from dsh_acp.seams.changes import Change, Changes, FilesChanged, GitChanged, State
from dsh_acp.seams.events import Record
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Version, WorkspaceNoted
from dsh_plugins.changes.commit import repository
from dsh_plugins.changes.commit.repository import Repository


class Step(Struct, frozen=True):
    seq: int
    change: Change
    head: str | None
    """The commit that the log last names before the change, or None if it names none."""


class History:
    def __init__(self, recorded: Changes, chains: dict[str, list[Step]]) -> None:
        self.content, self.chains = recorded.content, chains
        self.in_head_then: dict[str, dict[int, Version | None]] = defaultdict(dict)
        """Each file as `Step.head` has it, by the step's `seq`."""

    async def read_heads(self, ctx: Context, now: Repository, names: Mapping[str, str]) -> None:
        wanted: dict[str, list[Step]] = defaultdict(list)
        for path in names:
            for step in self.chains[path][:-1]:  # nothing brings back what the last one removed
                if step.head is not None:
                    wanted[step.head].append(step)
        for head, steps in wanted.items():
            paths = {names[step.change.path] for step in steps}
            try:
                versions, _ = await repository.read(ctx, replace(now, head=head), paths)
            except Failure:  # the commit is gone, so HEAD stands in, which claims the least
                versions, _ = await repository.read(ctx, now, paths)
            for step in steps:
                path = step.change.path
                self.in_head_then[path][step.seq] = versions.get(names[path])

    def committed_then(self) -> dict[str, dict[int, bytes]]:
        return {
            path: {seq: version.data if version else b"" for seq, version in versions.items()}
            for path, versions in self.in_head_then.items()
        }

    def leading_to(
        self, state: State, steps: Sequence[Step], version: Version | None
    ) -> State | None:
        """The state that holds this version, if these steps alone lead from it to `state`."""
        passed = {state}
        for index in reversed(range(len(steps))):
            change = steps[index].change
            if change.after != state or change.contested:
                break
            passed.add(state := change.before)
            is_detour = index > 0 and self._sets_aside(steps[index - 1], passed)
            if self.holds(state, version) and not is_detour:
                return state
        return None

    def holds(self, state: State, version: Version | None) -> bool:
        if version is None:
            return state.kind in ("absent", "folder")
        held = version_of(state, self.content)
        return held is not None and held.data == version.data

    def _sets_aside(self, step: Step, later: set[State]) -> bool:
        """Whether the step went back to HEAD, as a stash does, from a state that returned later."""
        then = self.in_head_then[step.change.path]
        if step.change.before not in later or step.seq not in then:
            return False
        return self.holds(step.change.after, then[step.seq])


async def history_of(ctx: Context, top: Path) -> History:
    """It also has the files that end as they began, since HEAD may differ."""
    session, recorded = ctx[Session], ctx[Changes]
    records = list(session.records)
    names = {event.repository for event in session.all(GitChanged)}
    root = await ctx[Files].resolve(session.cwd)
    own = {name for name in names if Path(os.path.normpath(root / name)) == top}
    return History(recorded, await run_sync(_chains, records, recorded, own))


def _chains(records: Sequence[Record], recorded: Changes, own: set[str]) -> dict[str, list[Step]]:
    events = (record.event for record in records)
    by_call = {e.call: e for e in events if isinstance(e, GitChanged) and e.repository in own}
    chains: dict[str, list[Step]] = {}
    head = None
    for record in records:
        match event := record.event:
            case WorkspaceNoted():
                head = event.commit
            case GitChanged() if event.repository in own:
                head = event.new_head
            case FilesChanged():
                then = by_call[event.call].old_head if event.call in by_call else head
                for change in recorded.load(event.changes):
                    if change.is_to_a_file and not change.uncertain:
                        chains.setdefault(change.path, []).append(Step(record.seq, change, then))
    return chains
