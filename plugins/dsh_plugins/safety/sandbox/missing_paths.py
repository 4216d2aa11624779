"""Only what exists can be made writable, so an approved outside path is made first."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_acp.lib import home
from dsh_plugins.safety.sandbox.planner import Planner
from dsh_plugins.safety.sandbox.run import Run


@contextmanager
def made_for(run: Run, planner: Planner) -> Iterator[None]:
    """What the command leaves untouched is removed again."""
    made: dict[Path, int] = {}
    for path in run.terms.approved:
        if os.path.lexists(path):
            continue
        plan = planner.plan(run.terms, may_write=True, network=False)
        if plan.access(path) != "write" or home.holds_a_home(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            if _is_a_file(path, run, planner.private_home(run.terms, may_write=True).folder):
                path.touch()
                os.utime(path, (0, 0))  # so that even a `touch` shows
            else:
                path.mkdir()
            made[path] = path.stat().st_mtime_ns
    try:
        yield
    finally:
        for path, written in made.items():
            with suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                elif path.stat().st_mtime_ns == written and not run.command.is_job:
                    path.unlink()


def _is_a_file(path: Path, run: Run, private: Path) -> bool:
    """Whether a missing path is meant as a file and not a folder, by its use and its name."""
    earlier = private.joinpath(*home.parts_in_home(path) or ())
    if earlier != private and earlier.exists():
        return earlier.is_file()
    redirected = (each.file.text for command in run.commands for each in command.redirections)
    if any(os.path.realpath(run.command.workdir / name) == str(path) for name in redirected):
        return True
    return bool(re.fullmatch(r"\.(?!git$)[a-z]{2,5}", path.suffix))
