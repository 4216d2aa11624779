"""Which command shows that a request is met: the one that it names, or the project's tests."""

import re
from pathlib import Path

from dsh_acp.lib.python_tests import python_tests
from dsh_acp.lib.shell.programs import HARMLESS_OPTION, LAUNCHER, USUAL_CHECK
from dsh_acp.seams.files import Files

_LAUNCH = rf"(?:{LAUNCHER})(?: (?:{HARMLESS_OPTION}))* "
_SCRIPT = r"(?:python3?|node|bash|sh) [\w./-]*(?:test|check)[\w./-]*\w"
_RUNNER = rf"(?:{_LAUNCH}){{0,2}}(?:{USUAL_CHECK}|{_SCRIPT})\b"
_QUOTED = re.compile(rf"`({_RUNNER}[^`\n]*)`")
# In a sentence, a command goes on for as long as the words look like options or paths.
_IN_A_SENTENCE = re.compile(rf"(?<![\w./-])({_RUNNER}(?: (?:-[\w=-]+|[\w-]*[./_][\w./:-]*\w))*)")
_FORBIDDEN = re.compile(r"(?i)\b(?:don.?t|do not|never|without|no need to) (?:re-?)?run")
_TESTS = re.compile(r"(?i)\btest")
_OUTCOME = re.compile(r"(?i)\b(?:fail|pass|red\b|green\b|broke|break)")

_BY_MANIFEST = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "package.json": "npm test"}


async def wanted_check(request: str, files: Files, workspace: Path) -> str:
    """The command, or "" if the request calls for none."""
    if _FORBIDDEN.search(request):
        return ""
    named = _QUOTED.search(request) or _IN_A_SENTENCE.search(request)
    asks_for_an_outcome = _OUTCOME.search(request)
    if named and (named.re is _QUOTED or asks_for_an_outcome or " " in named[1]):
        return named[1]
    if asks_for_an_outcome and _TESTS.search(request):
        return await _usual_tests(files, workspace)
    return ""


async def _usual_tests(files: Files, workspace: Path) -> str:
    names = await files.names(workspace)
    for manifest, command in _BY_MANIFEST.items():
        if manifest in names:
            return command
    return await python_tests(files, workspace)
