"""The changes in a log as they are stored: lists among the session's blobs, contents in the store.

In an open session, use the `Changes` service. This module also reads sessions that are closed.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from dsh_acp.kernel import Failure
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.seams.changes import UNKNOWN, Change, FilesChanged, GitChanged, State
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import code
from dsh_acp.seams.store import WorkspaceMoved


def changes_in(blobs: Path, name: str) -> list[Change]:
    try:
        return msgspec.convert(json.loads((blobs / name).read_bytes()), list[Change])
    except (OSError, ValueError) as error:
        raise Failure(f"The record of changed files in {blobs} is lost: {error}") from None


def content_of(
    store: SnapshotStore, blobs: Path, state: State, limit: int | None = None
) -> bytes | None:
    if state.kind != "file":
        return None
    if (size := store.size(state.content)) is not None:
        return store.read(state.content) if limit is None or size <= limit else None
    try:
        return (blobs / state.content).read_bytes()  # where earlier releases kept it
    except FileNotFoundError:
        return None


def changed_in(
    records: Iterable[Record], blobs: Path, *, claim_all: bool = False
) -> dict[str, Change]:
    events = (record.event for record in records if isinstance(record.event, FilesChanged))
    changes = (change for event in events for change in changes_in(blobs, event.changes))
    if claim_all:
        changes = (msgspec.structs.replace(change, uncertain=False) for change in changes)
    return net_changes(changes)


def net_changes(changes: Iterable[Change]) -> dict[str, Change]:
    """One change for each path, from its first state to its last, sorted by path.

    Beside a certain change, an uncertain one counts as the user's own would: not at all.
    """
    chains: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        chain = chains[change.path]
        if (start := taken_back(chain, change)) is None:
            chain.append(change)
        else:
            del chain[start:]
    nets = {}
    for path, chain in sorted(chains.items()):
        certain = [change for change in chain if not change.uncertain]
        if net := _sum(certain) or _sum(chain):
            nets[path] = net
    return nets


def taken_back(chain: Iterable[Change], change: Change) -> int | None:
    """Where the uncertain change is that this one takes back, as `/undo rest` does."""
    if change.uncertain or change.after == UNKNOWN:
        return None
    places = (n for n, old in enumerate(chain) if old.uncertain and old.before == change.after)
    return next(places, None)


def _sum(chain: Sequence[Change]) -> Change | None:
    if not chain:
        return None
    net = sum_of(chain)
    # A file that ends as it began has still lost what somebody else wrote in between.
    lost_something = net.mixed and net.after.kind == "file"
    return None if net.before == net.after != UNKNOWN and not lost_something else net


def sum_of(chain: Sequence[Change]) -> Change:
    """The changes to one path as one, even if it ends as it began."""
    if len(chain) == 1:
        return chain[0]
    known, mixed = {chain[0].before}, False
    for change in chain:
        mixed |= change.before not in known
        known.add(change.after)
    return Change(
        chain[0].path,
        chain[0].before,
        chain[-1].after,
        linked=any(change.linked for change in chain),
        contested=any(change.contested for change in chain),
        mixed=mixed,
        uncertain=any(change.uncertain for change in chain),
        ignored=any(change.ignored for change in chain),
    )


def as_moved(events: Sequence[GitChanged], moves: Sequence[WorkspaceMoved]) -> list[GitChanged]:
    """The events, with the repositories' folders where they are since the workspace has moved."""
    found = []
    for event in events:
        folder = Path(event.git_dir)
        for move in moves:
            folder = moved_git_dir(folder, Path(move.old), Path(move.new))
        found.append(msgspec.structs.replace(event, git_dir=event.git_dir and str(folder)))
    return found


def moved_git_dir(git_dir: Path, old: Path, new: Path) -> Path:
    """A repository moves with a workspace that holds it, or that keeps its place inside it."""
    if git_dir.is_relative_to(old):
        return new / git_dir.relative_to(old)
    if old.is_relative_to(git_dir.parent):
        inside = old.relative_to(git_dir.parent).parts
        if new.parts[-len(inside) :] == inside:
            return new.parents[len(inside) - 1] / git_dir.name
    return git_dir


def net_refs(events: Iterable[GitChanged]) -> dict[str, tuple[str, str]]:
    """The first and the last object of each ref, given the events of one repository."""
    refs: dict[str, tuple[str, str]] = {}
    for event in events:
        for name, (old, new) in event.refs.items():
            refs[name] = (refs[name][0] if name in refs else old), new
    return {name: (old, new) for name, (old, new) in refs.items() if old != new}


def dropped_stashes(events: Sequence[GitChanged]) -> dict[str, str]:
    """The message of each, less those that these commands made themselves."""
    made = {id for event in events for id in event.stashed}
    pairs = (pair for event in events for pair in zip(event.dropped, event.messages, strict=False))
    return {id: message for id, message in pairs if id not in made}


def removed_from_git(events: Sequence[GitChanged]) -> list[str]:
    """The names of the repositories, refs and stashes that were there before these, and went."""
    names = []
    for repository in dict.fromkeys(event.repository for event in events):
        own = [event for event in events if event.repository == repository]
        if own[0].is_new:
            continue
        if any(event.lost for event in own):
            names.append(f"the repository {repository_name(repository)}")
            continue
        names += (ref_name(name) for name, (_, new) in net_refs(own).items() if not new)
        names += (f"the stash {code(id[:10])}" for id in dropped_stashes(own))
    return list(dict.fromkeys(names))


def repository_name(top: str) -> str:
    return code(".git" if top == "." else f"{top}/.git")


def ref_name(ref: str) -> str:
    kinds = {"refs/heads/": "the branch", "refs/tags/": "the tag"}
    for prefix, kind in kinds.items():
        if ref.startswith(prefix):
            return f"{kind} {code(ref.removeprefix(prefix))}"
    return code(ref)
