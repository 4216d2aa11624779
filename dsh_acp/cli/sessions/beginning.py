"""How a recorded thread began: the files of then, and the prompts that a rerun sends again."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from dsh_acp.lib import git
from dsh_acp.lib.change_log import changed_in, changes_in
from dsh_acp.lib.versions import version_of
from dsh_acp.lib.wording import listed, shortened
from dsh_acp.seams import events
from dsh_acp.seams.changes import ABSENT, State
from dsh_acp.seams.events import Record
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.turns import accepted_prompts, standing
from dsh_acp.seams.worktrees import Start, Version, WorkspaceNoted

ONLY_ITS_OWN = "So the files that it changed are put back, and all others are as they are now."
MAX_NAMED_COMMANDS = 5
MAX_COMMAND_CHARACTERS = 40


class Ask(Struct):
    """A prompt of the original."""

    sent: events.Prompted
    expanded: events.Prompted
    """As the model got it, which differs after a slash command."""
    mode: str
    """The mode in which its turn ended."""


def asks_in(records: Sequence[Record]) -> list[Ask]:
    prompts, stands = accepted_prompts(records), standing(records)
    asks: list[Ask] = []
    mode, in_turn = "", list[Ask]()
    for record in records:
        match event := record.event:
            case events.OptionSet("mode", value):
                mode = value
                for ask in in_turn:
                    ask.mode = mode
            case events.PromptAccepted(content) if record.seq in stands:
                sent = structs.replace(prompts[record.seq], key="")
                expanded = events.Prompted(content) if content else sent
                asks.append(Ask(sent, expanded, mode))
                in_turn.append(asks[-1])
            case _ if isinstance(event, events.TurnEnded):
                in_turn = []
    return asks


def commands_left_out(records: Sequence[Record]) -> list[str]:
    """A sentence on the slash commands and shell lines that no model saw, if there are any."""
    accepted, stands = set(map(id, accepted_prompts(records).values())), standing(records)
    prompts = (r.event for r in records if r.seq in stands and isinstance(r.event, events.Prompted))
    typed = (each.typed or text_of(each.content) for each in prompts if id(each) not in accepted)
    names = [code(shortened(text, MAX_COMMAND_CHARACTERS)) for text in dict.fromkeys(typed)]
    return [f"Not sent again: {listed(names, MAX_NAMED_COMMANDS)}."] if names else []


def start_of(
    records: Sequence[Record],
    workspace: Path,
    blobs: Path,
    content: Callable[[State], bytes | None],
) -> tuple[Start, list[str]]:
    """The state of the files when a session began, and a sentence for each part that is unknown."""
    top, stands = git.checkout_of(workspace) or workspace, standing(records)
    notes = (r for r in records if r.seq in stands and isinstance(r.event, WorkspaceNoted))
    record = next(notes, None)
    noted = record.event if record and isinstance(record.event, WorkspaceNoted) else None
    own = changed_in(records[records.index(record) :] if record else records, blobs).values()
    paths = {workspace / change.path: change for change in own if change.is_to_a_file}
    changes = {str(p.relative_to(top)): c for p, c in paths.items() if p.is_relative_to(top)}
    if doubt := _why_unknown(noted, top):
        states = {name: change.before for name, change in changes.items() if change.is_work}
        return _start(None, states, content), [f"{doubt} {ONLY_ITS_OWN}"]
    assert noted
    # Git knows nothing of ignored files, so the thread's own record has to do for those.
    ignored = _ignored_among(top, list(changes))
    states = {name: change.before for name, change in changes.items() if name in ignored}
    if noted.uncommitted:
        states |= {each.path: each.before for each in changes_in(blobs, noted.uncommitted)}
    return _start(noted.commit, states, content), []


def _why_unknown(noted: WorkspaceNoted | None, top: Path) -> str:
    if noted is None:
        return "The log does not say at which commit the thread began."
    if noted.uncommitted is None:
        return "The thread began with too many uncommitted files to copy."
    if noted.commit and git.run(top, "cat-file", "-e", noted.commit).returncode:
        return f"The commit {code(noted.commit[:10])}, at which the thread began, is gone."
    return ""


def _ignored_among(top: Path, names: Sequence[str]) -> set[str]:
    asked = b"".join(os.fsencode(f"./{name}\0") for name in names)
    found = os.fsdecode(git.run(top, "check-ignore", "-z", "--stdin", input=asked).stdout)
    return {name.removeprefix("./") for name in found.split("\0")}


def _start(
    commit: str | None,
    states: dict[str, State],
    content: Callable[[State], bytes | None],
) -> Start:
    def known() -> Iterator[tuple[str, Version | None]]:
        for name, state in states.items():
            if ".git" in Path(name).parts:
                continue
            if state == ABSENT:
                yield name, None
            elif version := version_of(state, content):
                yield name, version

    files = dict(known())
    unknown = (name for name in states if name not in files and ".git" not in Path(name).parts)
    return Start(commit, files, tuple(unknown))
