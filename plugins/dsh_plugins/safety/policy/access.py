"""What there is to ask about reading or writing a path. Tools and commands share these answers."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Confinement
from dsh_acp.seams.rules import Rule
from dsh_plugins.safety.policy.grants import Permit
from dsh_plugins.safety.policy.places import Places
from dsh_plugins.safety.policy.rules import Permissions


class Situation(Struct, frozen=True):
    """All that a verdict depends on, besides the call."""

    mode: str
    rules: Permissions
    held: Iterable[Permit]
    places: Places
    confinement: Confinement | None = None
    """Given for a command."""
    added: Sequence[Rule] = ()
    """Other plugins' rules. All but those for commands are in `rules` too."""

    def lines(self, decision: str) -> list[str]:
        return [r.pattern for r in self.added if (r.decision, r.kind) == (decision, "commands")]


class Concern(Struct, frozen=True):
    """A reason to ask."""

    reason: str = ""
    permit: Permit | None = None
    """The grant that would settle it."""
    firm: bool = False
    """Whether only the user may answer, and no hook."""
    is_context: bool = False
    """Whether it only adds words to a question that other concerns raise."""


async def reading(path: Path, situation: Situation) -> Concern | None:
    places = situation.places
    real = await places.resolve(path)
    if await places.is_secret(real):
        return Concern(f"{code(str(real))} may hold credentials.", firm=True)
    if await places.is_readable(real) or await places.matches([real], situation.rules.allow.reads):
        return None
    if any(map(real.is_relative_to, granted_folders(situation))):
        return None
    folder = real if await places.kind(real) == "folder" else real.parent
    permit = None if Path.home().is_relative_to(folder) else Permit("folder", (str(folder),))
    return Concern(f"{code(str(real))} is outside the workspace.", permit, firm=True)


async def writing(path: Path, situation: Situation) -> Concern | None:
    places = situation.places
    real = await places.resolve(path)
    if await places.is_protected(path, real) or await places.is_secret(real):
        reason = "is protected: a change to it can run code or loosen policy."
        return Concern(f"{code(str(real))} {reason}", firm=True)
    if await places.matches([real], situation.rules.allow.writes):
        return None
    if not await places.is_writable(real):
        return Concern(f"{code(str(real))} is outside the workspace.", firm=True)
    if situation.mode == "auto" or places.is_temporary(real):
        return None
    return Concern(permit=Permit("edits") if await places.in_workspace(real) else None)


def granted_folders(situation: Situation) -> list[Path]:
    return [Path(permit.words[0]) for permit in situation.held if permit.kind == "folder"]
