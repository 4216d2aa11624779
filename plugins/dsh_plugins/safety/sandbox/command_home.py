"""Readies the private home for one command, and decides what `~` means to it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_acp.lib import home
from dsh_acp.lib.shell.invocation import unwrapped
from dsh_acp.lib.shell.programs import CHORE, leading
from dsh_acp.seams.processes import Launch
from dsh_plugins.safety.sandbox import environment
from dsh_plugins.safety.sandbox.home_notes import HomeNotes
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.private_home import PrivateHome
from dsh_plugins.safety.sandbox.run import Run


class CommandHome:
    def __init__(self) -> None:
        self.notes = HomeNotes()

    @contextmanager
    def entered(
        self, private: PrivateHome, plan: Plan, launch: Launch, run: Run | None
    ) -> Iterator[dict[str, str]]:
        """Gives the command's variables."""
        lent = [*plan.own, *(run.terms.shown if run else ())]
        if any(map(home.real_home().is_relative_to, plan.own)):
            lent += [path for path in home.entries(home.real_home()) if not home.is_setting(path)]
        with private.lending(lent):
            replaced = private.furnish(plan.toolchains)
            is_open = run is not None and _needs_the_users_home(run, private.folder)
            if run and not is_open:
                run.home, run.replaced = private.folder, replaced
                self.notes.before(private.folder)
            yield environment.variables(plan, private, launch.cwd, is_open)


def _needs_the_users_home(run: Run, private: Path) -> bool:
    """`find`, `du`, `cp` and `sed -i` would take a link for the thing itself. They keep nothing in
    a home, so a line of such tools that names the user's own files gets the user's own `~`."""
    if not run.command.is_fresh:
        return False
    if home.real_home() in run.terms.approved:
        return True
    commands = (unwrapped(tuple(word.text for word in each.words)) for each in run.commands)
    if not all(leading(words, CHORE) for words in commands if words):
        return False
    for path in run.paths_under_tilde:
        parts = home.parts_in_home(path)
        if parts == () and home.real_home() in run.terms.shown:
            return True
        if parts and os.path.realpath(own := private.joinpath(*parts)) != str(own):
            return True
    return False
