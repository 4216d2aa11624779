"""Finds the moved files that cannot be committed. A move goes in whole, or not at all.

A moved file looks new, and all its lines look like the session's, whoever wrote them.
"""

from collections.abc import Collection, Mapping
from functools import cache

from dsh_acp.lib import merging
from dsh_acp.seams.changes import State
from dsh_acp.seams.worktrees import Version
from dsh_plugins.changes.commit.history import History, Step


class Moves:
    def __init__(self, history: History, in_head: Mapping[str, Version | None]) -> None:
        """`in_head` has each path that could be committed."""
        self._history, self._in_head = history, in_head
        self._lines = cache(self._lines_of)
        steps = [step for path in in_head for step in history.chains[path]]
        arrivals = {(step.seq, step.change.after.content) for step in steps}
        self._sources = [
            step
            for step in steps
            if step.change.before.content
            and (_deletes(step) or (step.seq, step.change.before.content) in arrivals)
        ]
        # A file that has been committed since it arrived is no longer the target of a move.
        self._targets = [
            step
            for step in steps
            if step.change.after.content
            and (
                in_head[step.change.path] is None
                or history.holds(step.change.before, in_head[step.change.path])
            )
        ]

    def left_out(self, stuck: Collection[str]) -> set[str]:
        """The paths to leave out, given those in which no change can be committed."""
        found: set[str] = set()
        waiting = [step for step in self._sources if self._has_others_work(step)]
        while waiting:
            source = waiting.pop()
            for target in self._targets:
                if (path := target.change.path) not in found and self._is_move(source, target):
                    found.add(path)
                    waiting += (step for step in self._sources if step.change.path == path)
        targets = [t for t in self._targets if t.change.path in found or t.change.path in stuck]
        deletions = (step for step in self._sources if _deletes(step))
        return found | {
            source.change.path
            for source in deletions
            if any(self._is_move(source, target) for target in targets)
        }

    def _has_others_work(self, step: Step) -> bool:
        """Whether the file differed from HEAD before the step by more than the session's work."""
        state, head = step.change.before, self._in_head[step.change.path]
        earlier = [each for each in self._history.chains[step.change.path] if each.seq < step.seq]
        return not (
            self._history.holds(state, head) or self._history.leading_to(state, earlier, head)
        )

    def _is_move(self, source: Step, target: Step) -> bool:
        old, new, is_one_call = source.change, target.change, source.seq == target.seq
        if old.path == new.path or not (is_one_call or self._in_head[old.path]):
            return False
        if old.before.content == new.after.content:
            return (is_one_call or not old.after.content) and self._history.content(
                new.after
            ) != b""
        if old.after.content or new.before.content:
            return False
        # As in git, a new file is a deleted one if they have half their lines in common.
        one, other = self._lines(old.before), self._lines(new.after)
        return 2 * len(one & other) >= max(len(one), len(other), 1)

    def _lines_of(self, state: State) -> set[bytes]:
        lines = merging.lines_of(self._history.content(state, merging.MAX_BYTES))
        return {line.strip() for line in lines or ()} - {b""}


def _deletes(step: Step) -> bool:
    return step.change.after.kind in ("absent", "folder")
