"""What the calls since some place in the log did, and what a rewind to there must not remove.

The rule: if a call made something vanish that cannot be put back, what that call created is kept.
It may be the same thing under another name, packed or added to, and so its last copy.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from dsh_acp.lib.change_log import net_refs, ref_name, removed_from_git
from dsh_acp.lib.naming import named
from dsh_acp.lib.own_work import is_within
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import ABSENT, UNKNOWN, Change, Changes, FilesChanged, GitChanged
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import code

LAST_COPY = "Kept, because they may hold the last copy of {}, which cannot be put back"
UNCERTAIN_GIT = "These went too, perhaps not by the agent, and `/undo rest` brings them back"
MAX_NAMED = 20


class History:
    def __init__(
        self, records: Sequence[Record], recorded: Changes, seq: int, claim_all: bool
    ) -> None:
        self.seq, self.claim_all = seq, claim_all
        self.with_the_rest = recorded.since(seq, claim_all=True)
        """The net changes, if the uncertain ones count too."""
        self.nets = self.with_the_rest if claim_all else recorded.since(seq)
        self._calls: defaultdict[str, list[Change]] = defaultdict(list)
        self.git: list[GitChanged] = []
        self.uncertain_git: list[GitChanged] = []
        for event in (record.event for record in records if record.seq >= seq):
            if isinstance(event, FilesChanged):
                changes = recorded.load(event.changes)
                self._calls[event.call] += (change for change in changes if not change.contested)
            elif isinstance(event, GitChanged):
                (self.uncertain_git if event.uncertain and not claim_all else self.git).append(
                    event
                )

    def narrow(self, place: str) -> None:
        """Keep only what happened to one file or folder."""
        self.nets = {path: net for path, net in self.nets.items() if is_within(path, place)}
        self.git, self.uncertain_git = [], []

    def last_copies(self, left_alone: Collection[str]) -> dict[str, str]:
        """The paths to keep, each with the reason, given those that cannot be put back."""
        kept = self._from_the_stash()
        while True:  # what is kept is not put back either, and a later call may have moved it
            count, stuck = len(kept), {*left_alone, *kept}
            for changes in self._calls.values():
                kept = _possible_copies(changes, stuck) | kept
            if len(kept) == count:
                return kept

    def git_notes(self) -> list[str]:
        first = {event.repository: event.old_head for event in reversed(self.git)}
        last = {event.repository: event.new_head for event in self.git}
        notes = []
        replaced = {event.repository for event in self.git if event.lost or event.is_new}
        for repository, head in last.items():
            if repository in replaced:
                continue
            if head and head != first[repository]:
                where = "" if repository == "." else f" in {code(repository)}"
                origin = f" from {code(first[repository][:10])}" if first[repository] else ""
                notes.append(
                    f"Commits and branches{where} stay as they are: HEAD moved{origin} to "
                    f"{code(head[:10])}, and is still there."
                )
            refs = net_refs(event for event in self.git if event.repository == repository)
            moved = [
                f"{ref_name(name)} was at {code(old[:10])}"
                for name, (old, new) in refs.items()
                if old and new and (old, new) != (first[repository], head)
            ]
            if moved:
                notes.append(f"These have moved, and stay: {listed(moved, MAX_NAMED)}.")
        if removed := removed_from_git(self.uncertain_git):
            notes.append(f"{UNCERTAIN_GIT}: {listed(removed, MAX_NAMED)}.")
        stashed = {stash for event in self.git for stash in event.stashed}
        if stashed - {stash for event in self.git for stash in event.dropped}:
            notes.append("What was stashed stays in the stash too.")
        return notes

    def _from_the_stash(self) -> dict[str, str]:
        """The files to leave, with the reason, because they came from a stash that is now dropped.

        A stash that these calls made themselves does not count.
        """
        stashed = {stash for event in self.git for stash in event.stashed}
        kept: dict[str, str] = {}
        for event in self.git:
            if event.git_dir:
                continue  # the stash comes back
            for stash in set(event.dropped) - stashed:
                reason = LAST_COPY.format(f"the stash {code(stash[:10])}")
                written = (c.path for c in self._calls.get(event.call, ()) if c.after != ABSENT)
                kept |= dict.fromkeys(written, reason)
        return kept


def _possible_copies(changes: Sequence[Change], stuck: Collection[str]) -> dict[str, str]:
    """What one call created that may hold something which it took away for good."""
    lost = [
        change
        for change in changes
        if change.before == UNKNOWN or (change.before.content and change.path in stuck)
    ]
    if not lost:
        return {}
    created = [change for change in changes if change.before == ABSENT]
    if vanished := [change.path for change in lost if change.after.kind != change.before.kind]:
        copies = (change.path for change in created)
        return dict.fromkeys(copies, LAST_COPY.format(named(vanished)))
    # Of a file that was only overwritten, an exact copy is kept.
    paths = {change.before.content: change.path for change in lost if change.before.content}
    return {
        change.path: LAST_COPY.format(f"the old {code(paths[change.after.content])}")
        for change in created
        if change.after.content in paths
    }
