"""The mark and the words of the closing line.

✓ means that a check ran on the files as they now are, that it passed, and that nothing which ran on
them failed. Whenever the log cannot show all three, the mark is ○ or ✗.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import dropwhile
from pathlib import Path

from msgspec import Struct

from dsh_acp.lib.change_log import net_changes, removed_from_git
from dsh_acp.lib.runs import LOST, Run
from dsh_acp.lib.runs.evidence import Placed, placed_runs
from dsh_acp.lib.wording import listed
from dsh_acp.seams import events
from dsh_acp.seams.changes import Change, FilesChanged, GitChanged
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import code

MAX_NAMED = 3
MAX_NAME_CHARACTERS = 60

_VERBS = {
    "failed": "failed",
    "missing": "could not be run",
    "unfinished": "did not finish",
    "empty": "found nothing to run",
    "unknown": "ran with an unknown result",
    "succeeded": "ran without error",
}


class Setting(Struct, frozen=True):
    roots: Sequence[Path]
    """The workspace's folders, its own first."""
    load: Callable[[str], list[Change]]
    """The changes of a `FilesChanged`, less those to scratch files."""
    sees_commands: bool = True
    """Whether the log holds what commands changed, as well as edits."""
    moved: Collection[str] = ()
    """The changed files that are no longer as the log has them."""


def closing_line(records: Sequence[Record], setting: Setting) -> str:
    # A slash command has its own answer, and what a job did between turns is none of this one's.
    records = list(dropwhile(lambda r: not isinstance(r.event, events.RequestSent), records))
    logged = ((r.seq, r.event) for r in records if isinstance(r.event, FilesChanged))
    history = [(n, e.call, c) for n, e in logged for c in setting.load(e.changes) if c.is_to_a_file]
    changes = [change for _, _, change in history]
    files = {path for path, net in net_changes(changes).items() if net.is_work}
    doubts = net_changes(change for change in changes if change.uncertain)
    remarks = _remarks(records, doubts)
    if not files:
        return " ".join(["○", *remarks]) if remarks else ""
    certain = [(seq, call, change) for seq, call, change in history if not change.uncertain]
    runs = placed_runs(records, certain, setting.roots, setting.sees_commands)
    mark = _mark(runs)
    if mark == "✓" and any(path in files or not net.ignored for path, net in doubts.items()):
        mark = "○"  # the check may have read them before they changed
    elif mark == "✓" and setting.moved:
        names = listed([code(path) for path in setting.moved], MAX_NAMED)
        mark, remarks = "○", [f"You or another program also changed {names}.", *remarks]
    heading = f"{_files(len(files))} {'changed' if setting.sees_commands else 'edited'}."
    sentences = _sentences(runs, files, setting, _a_command_followed(records, certain[-1][0]))
    # After a failure, what else is unchecked can wait.
    return " ".join([mark, heading, *sentences[: 1 if mark == "✗" else 2], *remarks])


def _mark(runs: Sequence[Placed]) -> str:
    if any(each.run.outcome == "failed" and each.when == "now" for each in runs):
        return "✗"
    return "✓" if runs and all(each.is_a_pass for each in runs) else "○"


def _sentences(
    runs: Sequence[Placed], files: set[str], setting: Setting, ran_a_command: bool
) -> list[str]:
    change = "change" if setting.sees_commands else "edit"
    if not runs:
        nothing = "No test or check" if ran_a_command else "Nothing"
        return [f"{nothing} was run after the last {change}."]
    groups: defaultdict[str, list[Run]] = defaultdict(list)
    for each in runs:
        groups[each.when].append(each.run)
    told = {when: _outcomes(group, setting.roots[0]) for when, group in groups.items()}
    sentences = []
    if "now" in told:
        counts = [f"{run.passed:,}" for run in groups["now"][-MAX_NAMED:] if run.passed]
        count = f" ({_and(counts)} passed)" if counts else ""
        sentences.append(f"{told['now']} after the last {change}{count}.")
    if "during" in told:
        sentences.append(f"{told['during']} while the files were changing.")
    if "unsure" in told:
        sentences.append(f"{told['unsure']}, but other commands may have changed the files for it.")
    if "earlier" in told:
        changed = min(len(p.changed_since & files) for p in runs if p.when == "earlier")
        sentences.append(f"{_share(changed, len(files))} changed after {told['earlier']}.")
    return sentences


def _remarks(records: Sequence[Record], doubts: Collection[str]) -> list[str]:
    remarks = []
    if doubts:
        names = listed([code(path) for path in doubts], MAX_NAMED)
        remarks.append(f"{names} changed while a command ran, perhaps not by it.")
    in_git = [record.event for record in records if isinstance(record.event, GitChanged)]
    if removed := removed_from_git(in_git):
        remarks.append(f"Removed from git while a command ran: {listed(removed, MAX_NAMED)}.")
    return remarks


def _outcomes(runs: Sequence[Run], workspace: Path) -> str:
    """A phrase such as "`pytest` failed and `mypy` passed", with the bad news first."""
    passed_later = {run.identity for run in runs if run.outcome == "succeeded"}
    unsteady = {run.identity for run in runs if run.outcome == "failed"} & passed_later
    names: defaultdict[str, list[str]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: list(_VERBS).index(run.outcome)):
        verb = "passed" if run.check and run.outcome == "succeeded" else _VERBS[run.outcome]
        if run.identity not in unsteady:
            names[verb].append(_name(run, workspace))
        elif run.outcome == "failed":
            names["both failed and passed"].append(_name(run, workspace))
    return _and([f"{_and(_capped(group))} {verb}" for verb, group in names.items()])


def _name(run: Run, workspace: Path) -> str:
    name, half = " ".join(run.command.split()), MAX_NAME_CHARACTERS // 2
    if len(name) > MAX_NAME_CHARACTERS:  # two long commands mostly differ at their ends
        name = f"{name[: half - 1]}…{name[-half:]}"
    folder = Path(run.folder)
    if folder == workspace or LOST in run.folder:
        return code(name)
    place = folder.relative_to(workspace) if folder.is_relative_to(workspace) else folder
    return f"{code(name)} in {code(str(place))}"


def _a_command_followed(records: Sequence[Record], last_change: int) -> bool:
    later = (record.event for record in records if record.seq > last_change)
    return any(isinstance(event, events.ToolCalled) and event.command for event in later)


def _capped(names: list[str]) -> list[str]:
    if len(names) <= MAX_NAMED:
        return names
    return [*names[-MAX_NAMED:], f"{len(names) - MAX_NAMED} more"]


def _and(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _share(count: int, total: int) -> str:
    if count == 0:
        return "Other files"
    if count < total:
        return f"{count:,} of them"
    return "It" if total == 1 else "They"


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"
