"""Which of a turn's runs were on the files as they now are, and which others still matter."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dsh_acp.lib.runs import Run
from dsh_acp.lib.runs.log import Logged, lines_in
from dsh_acp.seams.changes import UNKNOWN, Change, State
from dsh_acp.seams.events import Record

History = Sequence[tuple[int, str, Change]]
"""Each change to a file, after the `seq` at which it was logged and the call that made it."""

When = Literal["now", "during", "unsure", "earlier"]
"""On which files it ran: the present ones; those that its own line changed; files that its line may
have changed and put back; or earlier ones."""

_SOUNDS_LIKE_A_CHECK = re.compile(r"(?i)test|check|lint|verify|\bci\b")


class Placed(Struct, frozen=True):
    run: Run
    when: When
    changed_since: frozenset[str]
    line: tuple[str | None, str]
    """The folder and the command line of its call."""

    @property
    def is_a_pass(self) -> bool:
        return bool(self.run.check) and self.run.outcome == "succeeded" and self.when == "now"


class Timeline:
    """The states through which the turn took each file."""

    def __init__(self, history: History) -> None:
        self._seqs = [seq for seq, _, _ in history]
        self._calls = [call for _, call, _ in history]
        self._changes = [change for _, _, change in history]
        self._now = {change.path: change.after for change in self._changes}

    def differing_at(self, seq: int) -> frozenset[str]:
        then: dict[str, State] = {}
        for change in self._changes[bisect_left(self._seqs, seq) :]:
            then.setdefault(change.path, change.before)
        return frozenset(
            p for p, state in then.items() if state != self._now[p] or state == UNKNOWN
        )

    def writers_between(self, start: int, end: int) -> set[str]:
        return set(self._calls[bisect_left(self._seqs, start) : bisect_left(self._seqs, end)])


def placed_runs(
    records: Sequence[Record], history: History, roots: Sequence[Path], sees_commands: bool
) -> list[Placed]:
    """The runs worth naming, oldest first."""
    timeline, lines = Timeline(history), list(lines_in(records))
    first_change = history[0][0]
    # Where commands' changes are not recorded, any that may write leaves the files in doubt.
    is_blind = not sees_commands and any(o.ran.may_write and o.end > first_change for o in lines)

    def is_here(folder: str) -> bool:
        return any(Path(folder).is_relative_to(r) or r.is_relative_to(folder) for r in roots)

    placed = []
    for line in lines:
        differing = timeline.differing_at(line.end)
        for run in line.ran.runs:
            if run.outcome == "asked" or not _concerns_the_workspace(run, line, is_here, roots):
                continue
            when = "earlier" if differing else _within_its_line(run, line, timeline)
            if is_blind and when == "now" and run.check and run.outcome == "succeeded":
                when = "unsure"
            placed.append(Placed(run, when, differing, (line.call.workdir, line.call.command)))
    return _worth_naming(placed)


def _concerns_the_workspace(
    run: Run, line: Logged, is_here: Callable[[str], bool], roots: Sequence[Path]
) -> bool:
    """A pass in another folder proves nothing. A failure may still be of the workspace's code,
    unless the whole call was elsewhere, as one in a copy is."""
    if all(map(is_here, run.places)):
        return True
    names_it = any(str(root) in line.call.command for root in roots)
    return run.outcome != "succeeded" and (names_it or is_here(line.call.workdir or "."))


def _within_its_line(run: Run, line: Logged, timeline: Timeline) -> When:
    if writers := timeline.writers_between(line.start, line.end):
        is_after_them = run.follows_a_writer and not run.precedes_a_writer
        is_alone = writers == {line.call.id} and run is line.ran.runs[-1]
        return "now" if is_after_them and is_alone and run.check else "during"
    return "unsure" if run.follows_a_writer and run.precedes_a_writer else "now"


def _worth_naming(placed: Sequence[Placed]) -> list[Placed]:
    """A later run stands in for an earlier one only if it ran the same thing, and never for a
    failure on the present files. An earlier run stands in only for one on other files, as between
    `git stash` and `git stash pop`."""
    latest: dict[tuple[object, ...], Placed] = {}
    for each in placed:
        key = (each.run.identity, each.when, each.when != "earlier" and each.run.outcome)
        latest.pop(key, None)
        latest[key] = each
    runs = list(latest.values())
    has_a_check = any(each.run.check for each in runs if each.when == "now")
    kept = []
    for index, each in enumerate(runs):
        others = runs if each.when == "earlier" else runs[index + 1 :]
        is_replaced = any(_replaces(other, each) for other in others if other.when == "now")
        if _matters(each, has_a_check) and not is_replaced:
            kept.append(each)
    return kept


def _matters(placed: Placed, has_a_check: bool) -> bool:
    """Whether a run belongs in the closing line.

    Every check does. Another program does if it may be a check, or if no check was run.
    """
    run = placed.run
    if run.check:
        return True
    if run.outcome == "succeeded":
        return placed.when == "now" and not has_a_check
    if any(_SOUNDS_LIKE_A_CHECK.search(os.path.basename(word)) for word in run.words[:2]):
        return True
    if placed.when == "earlier":
        return False
    return run.outcome in ("failed", "unknown") or (placed.when == "now" and not has_a_check)


def _replaces(present: Placed, other: Placed) -> bool:
    new, old = present.run, other.run
    if new.outcome not in ("succeeded", "failed"):
        return False
    if old.outcome == "failed":
        # Where it was not known which part failed, the whole line stands for the run.
        is_its_line = present.line == other.line and list(old.words) == other.line[1].split()
        return other.when in ("earlier", "during") and (new.identity == old.identity or is_its_line)
    if new.identity == old.identity:
        return other.when != "now" or old.outcome != "succeeded"
    is_the_same_tool = bool(old.check) and (new.check, new.folder) == (old.check, old.folder)
    if old.outcome in ("missing", "empty"):
        return is_the_same_tool
    is_included = new.is_whole and (new.setup, new.words[0]) == (old.setup, old.words[0])
    return is_the_same_tool and is_included and other.when != "now" and old.outcome == "succeeded"
