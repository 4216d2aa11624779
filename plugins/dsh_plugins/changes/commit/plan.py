"""Works out a commit: the session's hunks on top of HEAD, and what the index should then hold."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct, field
from msgspec.structs import replace

from dsh_acp.kernel import Context
from dsh_acp.lib import git, merging
from dsh_acp.lib.versions import version_of
from dsh_acp.seams.changes import ABSENT, Change, Changes, Hunk, State, Work
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Version
from dsh_plugins.changes.commit import repository
from dsh_plugins.changes.commit.history import History, history_of
from dsh_plugins.changes.commit.moves import Moves
from dsh_plugins.changes.commit.repository import Repository

NewVersions = tuple[Version | None, Version | None]
"""Of one file: for the commit, and for the index."""


class Plan(Struct):
    repository: Repository
    files: dict[str, Version | None] = field(default_factory=dict)
    """What the commit changes, by the path from the repository's top."""
    staged: dict[str, Version | None] = field(default_factory=dict)
    """What the index should hold afterwards, for those of them in which something is staged."""
    was_staged: dict[str, Version | None] = field(default_factory=dict)
    """What it held for each of them when the plan was made."""
    shown: list[Work] = field(default_factory=list)
    tangled: list[tuple[str, int]] = field(default_factory=list)
    """The places of the hunks that cannot be parted from somebody else's changes."""
    ignored: list[str] = field(default_factory=list)
    elsewhere: list[str] = field(default_factory=list)
    """Outside the repository, or in another one inside it."""
    uncertain: list[str] = field(default_factory=list)


async def plan_commit(ctx: Context) -> Plan:
    recorded, plan = ctx[Changes], Plan(await repository.current(ctx))
    nets = (await run_sync(recorded.since, 0)).values()
    plan.uncertain = [n.path for n in nets if n.uncertain and n.is_to_a_file and not n.ignored]
    history = await history_of(ctx, plan.repository.top)
    names = await _names_in(ctx, plan.repository.top, history.chains)
    in_head, in_index = await repository.read(ctx, plan.repository, names.values())
    untracked = [name for name in names.values() if name not in in_head and name not in in_index]
    ignored = await git.ignored_among(ctx[Processes], plan.repository.top, untracked)
    left = [net.path for net in nets if net.is_work]
    plan.ignored = [path for path in left if names.get(path) in ignored]
    plan.elsewhere = [path for path in left if path not in names]
    paths = {path for path, name in names.items() if name not in ignored}
    committed = {path: v.data for path in paths if (v := in_head.get(names[path]))}
    await history.read_heads(ctx, plan.repository, {path: names[path] for path in paths})
    work_in = partial(recorded.work, 0, committed_then=history.committed_then())
    work = await work_in(paths, committed=committed)
    # The index may hold an earlier version of the session's hunks, to be brought up to date.
    differing = {path for path in paths if in_index.get(names[path]) != in_head.get(names[path])}
    staged = {path: v.data for path in differing if (v := in_index.get(names[path]))}
    unstaged = {each.path: each for each in await work_in(differing, committed=staged)}
    planner = Planner(plan, history, unstaged)

    def add_all() -> None:
        for each in work:
            name = names[each.path]
            planner.add(each, name, in_head.get(name), in_index.get(name))
        stuck = {path for path, _ in plan.tangled if names[path] not in plan.files}
        moves = Moves(history, {path: in_head.get(names[path]) for path in paths})
        planner.leave_out(moves.left_out(stuck), names)

    await run_sync(add_all)
    return plan


async def still_holds(ctx: Context, plan: Plan) -> bool:
    """Whether HEAD and the index are as the plan found them."""
    if await repository.current(ctx) != plan.repository:
        return False
    without_head = replace(plan.repository, head="")  # whose whole tree git would read
    _, staged = await repository.read(ctx, without_head, plan.files)
    return {name: staged.get(name) for name in plan.files} == plan.was_staged


async def _names_in(ctx: Context, top: Path, paths: Iterable[str]) -> dict[str, str]:
    """The repository's name for each path that is in it."""
    files = ctx[Files]
    root, names = await files.resolve(ctx[Session].cwd), {}
    checkouts: dict[Path, Path | None] = {}
    for path in paths:
        folder = (root / path).parent
        if folder not in checkouts:
            checkouts[folder] = await git.checkout_among(files, folder)
        if checkouts[folder] == top and ".git" not in Path(path).parts:
            names[path] = str((root / path).relative_to(top))
    return names


class Planner:
    def __init__(self, plan: Plan, history: History, unstaged: dict[str, Work]) -> None:
        self._plan, self._history, self._unstaged = plan, history, unstaged

    def leave_out(self, paths: set[str], names: dict[str, str]) -> None:
        plan = self._plan
        for path in sorted(paths):
            if names[path] in plan.files:
                del plan.files[names[path]], plan.was_staged[names[path]]
                plan.staged.pop(names[path], None)
                plan.tangled.append((path, 0))
        plan.shown = [work for work in plan.shown if work.path not in paths]

    def add(self, work: Work, name: str, head: Version | None, staged: Version | None) -> None:
        new, new_staged = (self._whole if work.lines is None else self._by_hunks)(
            work, head, staged
        )
        if new != head:
            self._plan.files[name], self._plan.was_staged[name] = new, staged
            if staged != head:
                self._plan.staged[name] = new_staged

    def _by_hunks(self, work: Work, head: Version | None, staged: Version | None) -> NewVersions:
        new, left = _with_hunks(work, head)
        self._plan.tangled += ((work.path, hunk.line) for hunk in left)
        if new != head:
            self._plan.shown.append(self._as_shown(work, head, new))
        unstaged = self._unstaged.get(work.path)
        if unstaged is None or unstaged.lines is None:
            return new, staged
        return new, _with_hunks(unstaged, staged, skipped=left)[0]

    def _whole(self, work: Work, head: Version | None, staged: Version | None) -> NewVersions:
        now = version_of(work.now, self._history.content)
        is_known = now is not None or work.now.kind in ("absent", "folder")
        if is_known and now == head:
            return head, staged
        if not is_known or (before := self._leading_to_now(work, head)) is None:
            if not is_known or work.change.before != work.now:
                self._plan.tangled.append((work.path, 0))
            return head, staged
        self._plan.shown.append(replace(work, change=replace(work.change, before=before)))
        return now, now if self._leading_to_now(work, staged) else staged

    def _leading_to_now(self, work: Work, version: Version | None) -> State | None:
        return self._history.leading_to(work.now, self._history.chains[work.path], version)

    def _as_shown(self, work: Work, head: Version | None, new: Version | None) -> Work:
        """The commit's own diff, in which the lines around the hunks are HEAD's."""
        assert new
        old, lines = (merging.lines_of(v.data if v else b"") or () for v in (head, new))
        hunks, shift = [], 0
        for edit in merging.edits_between(old, lines):
            hunks.append(Hunk(edit.start + shift, old[edit.start : edit.end], edit.new))
            shift += len(edit.new) - (edit.end - edit.start)
        before, after = (State("file", _mode(v)) if v else ABSENT for v in (head, new))
        return Work(Change(work.path, before, after), after, work.prompts, lines, tuple(hunks))


def _with_hunks(
    work: Work, version: Version | None, skipped: Sequence[Hunk] = ()
) -> tuple[Version | None, list[Hunk]]:
    """A version of the file with the session's hunks in it, and the hunks that do not fit."""
    assert work.lines is not None
    base = merging.without(work.lines, work.hunks)
    is_new = version is None and (work.change.before == ABSENT or not base)
    other = () if is_new else merging.lines_of(version.data if version else None)
    if other is None or (version and version.kind == "link"):
        return version, list(work.hunks)
    pairs = list(zip(work.hunks, merging.as_edits(work.hunks), strict=True))
    barred = {line for hunk in skipped for line in _places(hunk)}
    own = [edit for hunk, edit in pairs if not hunk.shared and barred.isdisjoint(_places(hunk))]
    lines, conflicts = merging.merge(base, own, other)
    fitting = set(own).difference(conflicts)
    left = [hunk for hunk, edit in pairs if edit not in fitting]
    if version is None and left:
        return None, left
    kind = version.kind if version else "file"
    if version is None or work.changes_mode:
        kind = "executable" if work.now.mode & 0o100 else "file"
    return Version(kind, merging.joined(lines)), left


def _places(hunk: Hunk) -> range:
    """The lines of a hunk. A deletion has the line that follows it."""
    return range(hunk.start, max(hunk.end, hunk.line))


def _mode(version: Version) -> int:
    return 0o755 if version.kind == "executable" else 0o644
