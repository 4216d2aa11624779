"""What a command is to read of the user's home, which the sandbox otherwise hides."""

import os
from collections.abc import Sequence
from pathlib import Path

from dsh_acp.lib import globs, home
from dsh_acp.seams.tools import Command
from dsh_plugins.safety.policy import access
from dsh_plugins.safety.policy.access import Concern, Situation
from dsh_plugins.safety.policy.denied import fixed_start
from dsh_plugins.safety.policy.parts import Part


async def reading(
    command: Command, parts: Sequence[Part], situation: Situation
) -> tuple[list[Concern], tuple[Path, ...]]:
    """The questions, and what the sandbox shows once they are answered.

    A path that the line names is asked about at once, or the command would only fail.
    """
    if not command.is_fresh or command.reach not in ("sandbox", "network"):
        return [], ()
    places, wanted = situation.places, list(command.readable)
    shown = [*access.granted_folders(situation), *await _allowed_by_rules(situation)]
    for candidates in [[command.workdir], *(path for part in parts for path in part.paths_named())]:
        paths = [Path(os.path.normpath(path)) for path in candidates]
        real = [await places.resolve(path) for path in candidates]
        if all([await places.is_closed(path) for path in real]):
            there = [path for path, r in zip(candidates, real, strict=True) if await places.kind(r)]
            wanted += [path for path in there if not await places.is_in_a_secret(path)]
        else:  # a link in the home may lead to where it can read
            for path, target in zip(paths, real, strict=True):
                is_open = not await places.is_closed(target) and not await places.is_secret(target)
                if is_open and await _is_a_link_in_the_home(path, target, situation):
                    shown.append(path)
    concerns = []
    for path in dict.fromkeys(wanted):
        concerns.append(await access.reading(path, situation))
        path, target = Path(os.path.normpath(path)), await places.resolve(path)
        shown.append(target)
        if await _is_a_link_in_the_home(path, target, situation):
            shown.append(path)
    return list(dict.fromkeys(filter(None, concerns))), tuple(dict.fromkeys(shown))


async def _is_a_link_in_the_home(path: Path, target: Path, situation: Situation) -> bool:
    """Whether a path is a link in the home that no command could point elsewhere."""
    if path == target or not home.parts_in_home(path):
        return False
    return not any(home.opens(folder, path) for folder in await situation.places.writable())


async def _allowed_by_rules(situation: Situation) -> list[Path]:
    """The whole folders and files that `allow.reads` names."""
    rules = [pattern.text for pattern in situation.allowed if pattern.kind == "reads"]
    absolute = [rule for rule in rules if rule.startswith(("/", "~/"))]
    starts = map(fixed_start, globs.absolute(absolute, [Path("/")]) if absolute else ())
    paths = [await situation.places.resolve(Path(name)) for name, depth in starts if not depth]
    places = situation.places
    return [p for p in paths if await places.is_closed(p) and not await places.is_in_a_secret(p)]
