"""The command that runs only the new and changed tests of one file, for each runner."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib.python_tests import python_tests
from dsh_acp.lib.runs import Run
from dsh_acp.seams.checks import Check
from dsh_acp.seams.files import Files
from dsh_plugins.changes.checks.finding import package_in, starter
from dsh_plugins.changes.checks.tests import ChangedTests

_MANIFESTS = {"javascript": "package.json", "go": "go.mod", "rust": "Cargo.toml"}


async def selecting(files: Files, root: Path, tests: ChangedTests, runs: Sequence[Run]) -> Check:
    """`runs` are the checks that have run. Raises `Failure` if the runner is not known."""
    path = root / tests.path
    if tests.language == "python":
        folder, command = await _python(files, root, tests, runs)
    else:
        folder = await _nearest(files, root, path, _MANIFESTS[tests.language or ""])
        inside = path.relative_to(folder)
        if tests.language == "go":
            pattern = f"^({'|'.join(tests.to_try)})$"
            words = ["go", "test", "-count=1", "-v", "-run", pattern, f"./{inside.parent}"]
        elif tests.language == "rust":
            words = await _cargo(files, folder, inside, tests)
        else:
            words = await _javascript(files, root, folder, inside, tests)
        command = shlex.join(words)
    return Check(command, str(folder.relative_to(root)))


async def _python(
    files: Files, root: Path, tests: ChangedTests, runs: Sequence[Run]
) -> tuple[Path, str]:
    path = root / tests.path
    fitting = (r for r in reversed(runs) if re.search("pytest|unittest", r.check))
    if run := next((r for r in fitting if path.is_relative_to(r.folder)), None):
        folder, start = Path(run.folder), starter(run)
    else:
        folder, start = root, await python_tests(files, root) or "python3 -m pytest"
    inside = path.relative_to(folder)
    if "unittest" not in start:
        ids = [f"./{inside}::{name}" for name in tests.to_try]
        return folder, f"{start.removesuffix(' -q')} -q {shlex.join(ids)}"
    words = ["discover", "-s", str(inside.parent), "-p", inside.name]
    if await files.stat(path.with_name("__init__.py")):
        words += ["-t", "."]
    for name in tests.to_try:
        words += ["-k", f"*.{name.replace('::', '.')}"]
    return folder, f"{start.partition('unittest')[0]}unittest {shlex.join(words)}"


async def _cargo(files: Files, crate: Path, inside: Path, tests: ChangedTests) -> list[str]:
    if inside.parts[0] == "tests":
        target = ["--test", Path(inside.parts[1]).stem]
    elif inside.name != "main.rs" and await files.stat(crate / "src/lib.rs"):
        target = ["--lib"]
    else:
        target = ["--bins"]
    words = ["cargo", "test", *target, "--", *tests.to_try]
    for old in tests.unchanged:  # a filter also matches a part of a longer name
        if any(new in old for new in tests.to_try):
            words += ["--skip", old]
    return words


async def _javascript(
    files: Files, root: Path, folder: Path, inside: Path, tests: ChangedTests
) -> list[str]:
    names = (re.sub(r"\\(.)", r"\1", name) for name in tests.to_try)
    escaped = (re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)
    pattern = f"(^| )({'|'.join(escaped)})$"  # the names of its groups come first
    if b"node:test" in await files.read_saved(folder / inside):
        return ["node", "--test", f"--test-name-pattern={pattern}", f"./{inside}"]
    packages = str([await package_in(files, each) for each in (folder, root)])
    if "vitest" in packages:
        return ["npx", "--no-install", "vitest", "run", f"./{inside}", "-t", pattern]
    if "jest" in packages:
        return ["npx", "--no-install", "jest", "--runTestsByPath", f"./{inside}", "-t", pattern]
    raise Failure("Its runner is not vitest, jest or Node's own.")


async def _nearest(files: Files, root: Path, path: Path, manifest: str) -> Path:
    for folder in path.parents:
        if folder.is_relative_to(root) and await files.stat(folder / manifest):
            return folder
    return root
