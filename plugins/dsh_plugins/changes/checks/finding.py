"""Which commands are the project's checks, where the config names none."""

import json
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib import text
from dsh_acp.lib.python_tests import python_tests
from dsh_acp.lib.runs import LOST, Run
from dsh_acp.lib.runs.line import read_line
from dsh_acp.lib.runs.log import lines_in
from dsh_acp.seams.checks import Check
from dsh_acp.seams.events import Record
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session

MAX_FROM_THE_SESSION = 6

_TASKS = ("test", "lint", "typecheck", "type-check")
_TASK_FILES = {"Makefile": "make", "GNUmakefile": "make", "justfile": "just", "Justfile": "just"}
_PACKAGE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_BY_MANIFEST = {"Cargo.toml": "cargo test", "go.mod": "go test ./..."}
# These rewrite files, or never end.
_UNFIT = re.compile(r"(^|[\s:-])(fix|write|watch|update\w*)\b| -u$|\b(pre-commit|prek) run")


async def found(
    files: Files, session: Session, records: Sequence[Record] | None = None
) -> list[Check]:
    """What the project declares, started as the session starts it, and the session's others."""
    ran = run_by(session, records)
    checks, covered = [], set()
    for command in await _declared(files, session.cwd):
        for run in read_line(command, str(session.cwd), 0).runs:
            covered.add((run.check, run.folder))
        same = [run for run in ran if (run.check, run.folder) == ("pytest", str(session.cwd))]
        is_pytest = same and command.endswith("pytest -q")
        checks.append(Check(f"{starter(same[-1])} -q" if is_pytest else command))
    whole = {(run.check, run.folder) for run in ran if run.is_whole}
    others = [
        Check(_command(run), session.label(Path(run.folder)))
        for run in ran
        if (run.check, run.folder) not in covered
        and (run.is_whole or (run.check, run.folder) not in whole)
    ]
    return [*checks, *others[-MAX_FROM_THE_SESSION:]]


def run_by(session: Session, records: Sequence[Record] | None = None) -> list[Run]:
    """The checks that the session has really run in the workspace, each once, the latest last."""
    runs: dict[object, Run] = {}
    for line in lines_in(records or session.records):
        for run in line.ran.runs:
            has_run = run.outcome == "succeeded" or (run.outcome == "failed" and run.has_begun)
            if has_run and is_plain(run, session.cwd):
                runs.pop(run.identity, None)
                runs[run.identity] = run
    return list(runs.values())


def starter(run: Run) -> str:
    """A run's command up to the check's own name, such as `uv run pytest`."""
    names = [Path(word).name for word in run.words]
    return _command(run, names.index(run.check.split()[-1]) + 1)


def is_plain(run: Run, workspace: Path) -> bool:
    """Whether a run is a check of the workspace that its words alone can safely repeat."""
    is_inside = all(Path(place).is_relative_to(workspace) for place in (run.folder, *run.targets))
    is_here = is_inside and LOST not in run.folder
    needs_its_line = re.search(r"[$`;&|(){}<>]|\b(xargs|find) ", " ".join((*run.setup, *run.words)))
    return bool(run.check) and is_here and not needs_its_line and not _UNFIT.search(run.command)


def _command(run: Run, length: int | None = None) -> str:
    def quoted(word: str) -> str:
        name, is_variable, value = word.partition("=")
        if is_variable and name.isidentifier():
            return f"{name}={shlex.quote(value)}"
        return word if re.fullmatch(r"[\w./-]*\*[\w./*-]*", word) else shlex.quote(word)

    return " && ".join([*run.setup, " ".join(map(quoted, run.words[:length]))])


async def _declared(files: Files, workspace: Path) -> list[str]:
    names = await files.names(workspace)
    commands = []
    for name in filter(names.__contains__, _TASK_FILES):
        recipes = text.decode(await files.read_saved(workspace / name))
        targets = re.findall(r"(?m)^([\w-]+) *:(?!=)", recipes)
        tasks = [task for task in _TASKS if task in targets] or {"check"}.intersection(targets)
        commands += [f"{_TASK_FILES[name]} {task}" for task in tasks]
    if any(command.endswith((" test", " check")) for command in commands):
        return commands  # it is the project's own way to run the rest
    commands += _scripts(await package_in(files, workspace), names)
    commands += [command for manifest, command in _BY_MANIFEST.items() if manifest in names]
    return [*commands, *filter(None, [await python_tests(files, workspace)])]


async def package_in(files: Files, folder: Path) -> dict[str, object]:
    with suppress(OSError, ValueError):
        package = json.loads(text.decode(await files.read_saved(folder / "package.json")))
        return package if isinstance(package, dict) else {}
    return {}


def _scripts(package: dict[str, object], names: Collection[str]) -> Sequence[str]:
    scripts = package.get("scripts")
    if not isinstance(scripts, dict):
        return []
    manager = next((each for lock, each in _PACKAGE_MANAGERS.items() if lock in names), "npm")
    bodies = {task: str(scripts[task]) for task in _TASKS if task in scripts}
    return [
        "npm test" if (manager, task) == ("npm", "test") else f"{manager} run {task}"
        for task, body in bodies.items()
        if "no test specified" not in body and not _UNFIT.search(body)
    ]
