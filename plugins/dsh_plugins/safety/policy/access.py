"""What there is to ask about reading or writing a path. Tools and commands share these answers."""

import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property
from os.path import realpath
from pathlib import Path

from msgspec import Struct

from dsh_acp.lib import home
from dsh_acp.lib.patterns import Pattern, Subject, command_pattern
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Confinement
from dsh_acp.seams.rules import Decision, Rule
from dsh_plugins.safety.policy.grants import Permit
from dsh_plugins.safety.policy.places import Places
from dsh_plugins.safety.policy.rules import Permissions


class Situation(Struct, frozen=True, dict=True):
    """The facts that a verdict depends on, besides the call."""

    mode: str
    rules: Permissions
    held: Iterable[Permit]
    places: Places
    confinement: Confinement | None = None
    """Given for a command."""
    added: Sequence[Rule] = ()
    """Other plugins' rules."""
    hidden: Sequence[Path] = ()
    """What rules forbid reading. It is given for a command whose sandbox may not hide that."""

    def patterns(self, decision: Decision) -> list[Pattern]:
        rules = getattr(self.rules, decision)
        found = [Pattern("commands", first_words=tuple(shlex.split(r))) for r in rules.commands]
        for kind in ("reads", "writes", "hosts", "effects"):
            found += [Pattern(kind, text) for text in getattr(rules, kind)]
        for rule in self.added:
            if rule.decision == decision:
                is_command, text = rule.kind == "commands", rule.pattern
                found.append(command_pattern(text) if is_command else Pattern(rule.kind, text))
        return found

    @cached_property
    def allowed(self) -> list[Pattern]:
        return self.patterns("allow")

    async def allows(self, call: Subject) -> bool:
        call.roots = await self.places.roots()
        return any(pattern.covers(call) for pattern in self.allowed)


class Concern(Struct, frozen=True):
    """A reason to ask."""

    reason: str = ""
    permit: Permit | None = None
    """The grant that would settle it."""
    needs_user: bool = False
    """Whether only the user may answer, and no hook."""
    is_context: bool = False
    """Whether it only adds words to a question that other concerns raise."""


async def reading(path: Path, situation: Situation) -> Concern | None:
    places = situation.places
    real = await places.resolve(path)
    if await places.is_secret(real):
        return Concern(f"{code(str(real))} may hold credentials.", needs_user=True)
    if await places.is_readable(real) or await situation.allows(Subject(reads=[real])):
        return None
    if any(map(real.is_relative_to, granted_folders(situation))):
        return None
    folder = real if await places.kind(real) == "folder" else real.parent
    permit = None if Path.home().is_relative_to(folder) else Permit("folder", (str(folder),))
    if home.parts_in_home(real) is not None:
        place = real if home.is_too_wide(folder) else folder
        permit = None if home.is_too_wide(place) else Permit("readable", (str(place),))
    return Concern(f"{code(str(real))} is outside the workspace.", permit, needs_user=True)


async def writing(path: Path, situation: Situation) -> Concern | None:
    places = situation.places
    real = await places.resolve(path)
    if await places.is_protected(path, real) or await places.is_secret(real):
        reason = "is protected: a change to it can run code or loosen policy."
        return Concern(f"{code(str(real))} {reason}", needs_user=True)
    if await situation.allows(Subject(writes=[real])):
        return None
    if not await places.is_writable(real):
        return Concern(f"{code(str(real))} is outside the workspace.", needs_user=True)
    if situation.mode == "auto" or places.is_temporary(real):
        return None
    return Concern(permit=Permit("edits") if await places.in_workspace(real) else None)


def granted_folders(situation: Situation, *kinds: str) -> list[Path]:
    """The folders that grants of these kinds cover. By default, all that may be read."""
    kinds = kinds or ("folder", "readable", "writable")
    paths = (permit.words[0] for permit in situation.held if permit.kind in kinds)
    return [Path(path) for path in paths if realpath(path) == path]  # and not a link by now
