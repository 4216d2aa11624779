"""Keeps git working where a rule forbids reading a file that it tracks.

Git takes a hidden file for changed, and can then neither diff, stash nor commit all. It could print
a tracked file anyway, so a line that runs git sees those, unless it also searches folders. Every
line sees a tracked template such as `.env.example`, for the sake of scripts that run git.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from dsh_acp.lib import git
from dsh_acp.lib.shell import readers
from dsh_acp.lib.shell.invocation import commands_in

_TEMPLATE = re.compile(r".*[.-](example|sample|template|dist|defaults)(\.\w+)?", re.IGNORECASE)


class TrackedFiles:
    def __init__(self) -> None:
        # The first answer stands, or a command could lay a file open by adding it to the index.
        self._tracked_in: dict[Path, set[Path]] = {}

    def still_hidden(self, denied: Sequence[Path], line: str) -> tuple[Path, ...]:
        """This runs git, and so blocks."""
        self._learn([path for path in denied if path not in self._tracked_in])
        tools = [call.likely_tool for _, call in commands_in(line) if call.likely_tool]
        runs_git = any(words[0] == "git" for words in tools)
        gets_all = runs_git and not any(map(readers.searches_folders, tools))
        hidden = []
        for path in denied:
            is_needed = gets_all or _TEMPLATE.fullmatch(path.name)
            hidden += _all_but(path, self._tracked_in[path] if is_needed else set())
        return tuple(hidden)

    def _learn(self, paths: list[Path]) -> None:
        by_checkout: dict[Path | None, list[Path]] = {}
        for path in paths:
            by_checkout.setdefault(git.checkout_of(path.parent), []).append(path)
        for top, inside in by_checkout.items():
            tracked = []
            if top:
                names = (str(path.relative_to(top)) for path in inside)
                listing = git.run(top, "--literal-pathspecs", "ls-files", "-z", "--", *names).stdout
                tracked = [top / name for name in os.fsdecode(listing).split("\0")[:-1]]
            for path in inside:
                self._tracked_in[path] = {file for file in tracked if file.is_relative_to(path)}


def _all_but(top: Path, shown: set[Path]) -> list[Path]:
    on_the_way = {folder for file in shown for folder in file.parents}
    paths, hidden = [top], []
    for path in paths:
        if path in on_the_way and path.is_dir() and not path.is_symlink():
            paths += sorted(path.iterdir())
        elif path not in shown:
            hidden.append(path)
    return hidden
