"""Separates a session's own hunks from what others did to the same files.

The log has a file's versions before and after each of the session's calls. Whatever differs between
one call's end and the next one's start, or between the last and the present, is somebody else's.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dsh_acp.lib import merging
from dsh_acp.lib.change_log import sum_of, taken_back
from dsh_acp.lib.merging import Edit, Lines
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, FilesChanged, Hunk, State, Work
from dsh_acp.seams.events import Record
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.turns import accepted_prompts


class Step(Struct, frozen=True):
    change: Change
    prompt: str
    seq: int


def steps_in(
    records: Sequence[Record], seq: int, load: Callable[[str], list[Change]], claim_all: bool
) -> dict[str, list[Step]]:
    """The session's changes to each file from this record on, each with the prompt behind it."""
    chains: dict[str, list[Step]] = {}
    prompts, prompt = accepted_prompts(records), ""
    for record in records:
        if accepted := prompts.get(record.seq):
            prompt = accepted.typed or text_of(accepted.content)
        elif isinstance(record.event, FilesChanged) and record.seq >= seq:
            for change in load(record.event.changes):
                chain = chains.setdefault(change.path, [])
                if claim_all or (start := taken_back((s.change for s in chain), change)) is None:
                    chain.append(Step(change, prompt, record.seq))
                else:
                    del chain[start:]

    def counts(step: Step) -> bool:
        return step.change.is_to_a_file and (claim_all or not step.change.uncertain)

    own = {path: list(filter(counts, chain)) for path, chain in chains.items()}
    return {path: chain for path, chain in own.items() if chain}


def work_in(
    steps: Sequence[Step],
    now: State,
    content: Callable[[State], bytes | None],
    committed: bytes | None,
    committed_then: Mapping[int, bytes],
) -> Work | None:
    """The session's work in one file, or None if none of it is left."""

    def lines_in(state: State) -> Lines | None:
        return () if state == ABSENT else merging.lines_of(content(state))

    prompts = tuple(dict.fromkeys(step.prompt for step in steps))
    net = sum_of([step.change for step in steps])
    is_as_before = net.before != UNKNOWN and net.before in (now, net.after)
    # A commit may hold a version from in between.
    whole = None if is_as_before and committed is None else Work(net, now, prompts)
    present = merging.lines_of(content(now))
    if present is None or net.contested:
        return whole
    in_commit = merging.lines_of(committed)
    if in_commit == lines_in(net.before):
        in_commit = None  # nothing has been committed since the session began
    tracker = Tracker()
    for step in steps:
        before, after = lines_in(step.change.before), lines_in(step.change.after)
        if before is None or after is None:
            return whole
        tracker.move_to(before, None)
        tracker.move_to(after, step.prompt)
        if in_commit is not None:
            tracker.forget_what_is_in(in_commit, merging.lines_of(committed_then.get(step.seq)))
    tracker.move_to(present, None)
    work = Work(net, now, prompts, present, tuple(tracker.hunks))
    is_new_and_empty = net.before == ABSENT and now == net.after and not present
    return work if work.hunks or work.changes_mode or is_new_and_empty else None


class Tracker:
    """Follows the session's hunks from one version of a file to the next."""

    def __init__(self) -> None:
        self.hunks: list[Hunk] = []
        self._lines: Lines = ()
        self._prompts: dict[tuple[Lines, Lines], tuple[str, ...]] = {}
        """Of each hunk so far, so that one which `/redo` brings back keeps its prompts."""
        self._earlier: dict[bytes, list[Hunk]] = {}
        """By its digest, the hunks of each version from which the session alone has led here."""
        self._set_aside: set[bytes] = set()
        """The lines of shared hunks that the session removed. They return as shared."""

    def move_to(self, lines: Lines, prompt: str | None) -> None:
        """`prompt` is the one behind the change, or None if somebody else made it."""
        if lines == self._lines:
            return
        if prompt is None:
            self._earlier.clear()
        else:
            self._earlier[_digest(self._lines)] = self.hunks
            shared = {line for hunk in self.hunks if hunk.shared for line in hunk.new}
            self._set_aside |= {line for line in shared.difference(lines) if line.strip()}
        if (earlier := self._earlier.get(_digest(lines))) is not None:
            self.hunks = earlier
        elif self.hunks or prompt is not None:
            edits = merging.edits_between(self._lines, lines)
            if prompt is None:
                edits = self._beside_the_hunks(edits)
            self.hunks = list(self._after(edits, prompt))
            if merging.without(lines, self.hunks) == lines:
                self.hunks = []  # among equal lines, an insertion and a deletion can cancel out
        self._lines = lines

    def forget_what_is_in(self, commit: Lines, commit_then: Lines | None) -> None:
        """Drops the hunks that have been committed since they were made.

        A hunk that was in the commit even then only removed somebody's uncommitted change, as a
        stash does. It stays, so that bringing the change back cancels it and is no new work.
        """
        base, edits = merging.without(self._lines, self.hunks), merging.as_edits(self.hunks)
        present = merging.already_in(base, edits, commit)
        if present and commit_then is not None:
            present -= merging.already_in(base, edits, commit_then)
        if present:
            pairs = zip(self.hunks, edits, strict=True)
            self.hunks = [hunk for hunk, edit in pairs if edit not in present]
            self._earlier.clear()

    def _after(self, edits: Sequence[Edit], prompt: str | None) -> Iterator[Hunk]:
        shift = 0
        for group in _groups(self.hunks, edits, is_own=prompt is not None):
            start, end = group[0].start, max(item.end for item in group)
            region, at = self._lines[start:end], start + shift
            hunks = [replace(h, start=h.start - start) for h in group if isinstance(h, Hunk)]
            made = [Edit(e.start - start, e.end - start, e.new) for e in group if type(e) is Edit]
            old, new = merging.without(region, hunks), merging.applied(region, made)
            shift += len(new) - len(region)
            prompts = tuple(dict.fromkeys(each for hunk in hunks for each in hunk.prompts))
            if not made:
                yield from (replace(hunk, start=at + hunk.start) for hunk in hunks)
            elif prompt is not None and not any(hunk.shared for hunk in hunks):
                yield from self._split(at, old, new, tuple(dict.fromkeys((*prompts, prompt))))
            elif old != new and (prompt is not None or not _are_taken_back(hunks, new)):
                yield Hunk(at, old, new, prompts, shared=True)

    def _split(self, at: int, old: Lines, new: Lines, prompts: tuple[str, ...]) -> Iterator[Hunk]:
        for edit in merging.edits_between(old, new):
            removed = tuple(old[edit.start : edit.end])
            known = self._prompts.setdefault((removed, edit.new), prompts)
            shared = not self._set_aside.isdisjoint(edit.new)
            yield Hunk(at + edit.start, removed, edit.new, known, shared)
            at += len(edit.new) - len(removed)

    def _beside_the_hunks(self, edits: Sequence[Edit]) -> list[Edit]:
        """Moves up an insertion that only seems to be inside a hunk, since both begin alike."""
        starts = [hunk.start for hunk in self.hunks]
        moved: list[Edit] = []
        for edit in edits:
            if edit.start == edit.end and (index := bisect_left(starts, edit.start)):
                hunk = self.hunks[index - 1]
                is_free = not moved or moved[-1].end < hunk.start
                if edit.start < hunk.end and is_free:
                    passed = hunk.new[: edit.start - hunk.start]
                    both = (*passed, *edit.new)
                    if both[len(edit.new) :] == passed:
                        edit = Edit(hunk.start, hunk.start, both[: len(edit.new)])
            moved.append(edit)
        return moved


def _digest(lines: Lines) -> bytes:
    return hashlib.sha256(b"".join(lines)).digest()


def _groups(hunks: Sequence[Hunk], edits: Sequence[Edit], is_own: bool) -> list[list[Hunk | Edit]]:
    """The hunks and edits in order, with those together that cannot be dealt with apart."""

    def belong_together(one: Hunk | Edit, other: Hunk | Edit) -> bool:
        match one, other:
            case (Hunk() as hunk, Edit() as edit) | (Edit() as edit, Hunk() as hunk):
                brings_back = edit.new == hunk.old != () or merging.share_a_line(edit.new, hunk.old)
                return brings_back or (is_own and not hunk.shared)
        return False

    groups: list[list[Hunk | Edit]] = []
    end = -1
    items: list[Hunk | Edit] = [*hunks, *edits]
    for item in sorted(items, key=lambda item: (item.start, item.end)):
        touched = (other for other in groups[-1] if other.end == end) if item.start == end else ()
        if item.start < end or any(belong_together(item, other) for other in touched):
            groups[-1].append(item)
        else:
            groups.append([item])
        end = max(end, item.end)
    return groups


def _are_taken_back(hunks: Sequence[Hunk], lines: Lines) -> bool:
    """Whether the lines have all that the hunks removed, and nothing that they added."""
    removed = {line for hunk in hunks for line in hunk.old}
    added = {line for hunk in hunks for line in hunk.new} - removed
    return removed <= set(lines) and added.isdisjoint(lines)
