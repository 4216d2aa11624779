"""Whether a deny or ask rule is about a call, or about a file that its command names."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from anyio.lowlevel import checkpoint

from dsh_acp.lib.patterns import Pattern, Subject
from dsh_acp.lib.shell.read_only import files_edited
from dsh_acp.seams.tools import Intent
from dsh_plugins.safety.policy.places import Places, originals


async def matches(intent: Intent, patterns: Sequence[Pattern], places: Places) -> bool:
    call = Subject(
        line=intent.command.line if intent.command else "",
        hosts=intent.hosts,
        effects=[intent.effect] if intent.effect else [],
    )
    if any(pattern.kind in ("reads", "writes") for pattern in patterns):
        call.roots = await places.roots()
        for path, is_written in _paths(intent, call):
            await checkpoint()  # a rewind may write thousands
            real = await places.resolve(path)
            candidates = {path, real, *originals(real, await places.copied())}
            call.reads += candidates  # what may not be read may not be written either
            if is_written:
                call.writes += candidates
    return any(pattern.finds(call) for pattern in patterns)


def _paths(intent: Intent, call: Subject) -> Iterator[tuple[Path, bool]]:
    """Each path that the call may touch, and whether it writes there."""
    yield from ((path, False) for path in intent.reads)
    yield from ((path, True) for path in intent.writes)
    if intent.command is None:
        return
    yield from ((path, True) for path in intent.command.writable)
    yield from ((path, False) for path in intent.command.readable)
    for command, invocation in call.commands:
        tool = invocation.likely_tool
        # `tee` and `sed -i` count as edits, so they are held to the rules for edits.
        edited = _names_in(tool) if tool[:1] == ("tee",) else files_edited(tool)
        names = [(name, False) for name in _names_in(invocation.forms[0])]
        names += [(name, True) for name in edited]
        names += [(each.file.text, each.writes) for each in command.redirections]
        for folder in command.folders:
            for name, is_written in names:
                yield intent.command.workdir / folder / os.path.expanduser(name), is_written


def _names_in(words: Sequence[str]) -> Iterator[str]:
    """Whatever in the arguments might name a file."""
    for word in words[1:]:
        attached = re.search(r"=(.+)|([./].*)", word)
        if not word.startswith("-"):
            yield word
        elif attached:
            yield attached[1] or attached[2]
