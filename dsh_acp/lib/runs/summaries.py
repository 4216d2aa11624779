"""What test runners and linters say of their own run. Exit status 0 alone is no pass.

To teach the agent a runner, add its summary to these tables.
"""

import re

from msgspec import Struct

# Each matches one summary. Its first group, less the one named `skipped`, is how many passed.
_COUNTS = (
    r"^[= ]*(?=\d+ [a-z]+(?:, \d+ [a-z ]+)* in \d)(?:(?:.*, )?(\d+) passed)?",  # pytest
    r"^Ran (\d+) tests? in .*\n\n(?:OK|NO TESTS RAN)(?: \(.*?skipped=(?P<skipped>\d+))?",
    r"^[#\u2139] pass (\d+)$",  # node --test
    r"^ *Tests:? +(?=\d+ [a-z])(?:.*?\b(\d+) passed)?",  # jest and vitest
    r"^ *(\d+) (?:passing|passed|pass)(?: \(.*\))?$",  # mocha, playwright and bun
    r"^(\d+) (?:example|test)s?, 0 failures(?:, (?P<skipped>\d+) (?:pending|skipped))?",
    r"^OK \((\d+) tests?",  # phpunit
    r"^100% tests passed, 0 tests failed out of (\d+)",  # ctest
    r"^ *Summary .* tests? run: (\d+) passed",  # nextest
    r"^ok \| (\d+) passed",  # deno
)
# These print one for each package or test, and an empty one is usual.
_CARGO = r"^test result: \w+\. (\d+) passed"
_GO_TEST = r"^--- (PASS|SKIP|FAIL): "
# A unittest run that failed counts failures, of which one test can have several.
_UNITTEST_FAILED = r"^Ran (\d+) tests? in .*\n\nFAILED(?: \(.*?skipped=(?P<skipped>\d+))?"
_UNITTEST_FAILURE = r"^(?:FAIL|ERROR): (\S+ \(\S+\))"
_GAVE_UP = r"^panic: |^!+ stopping after \d+ failures"
_UNCOUNTED_PASS = (
    r"^ok +\t\S+\t(?!.*\[no tests to run\])"  # go
    r"|^[sx]*\.[.sx]* +\[100%\]$"  # pytest -qq
    r"|\.{3}Passed$"  # pre-commit
)
_NOTHING = (
    r"\[no test files\]|\[no tests to run\]|\(no files to check\)Skipped"
    r"|^[= ]*no tests ran in \d|^No tests? (files |were )?(found|executed)|No Python files found"
    r"|^g?make\S*: (Nothing to be done for|.* is up to date)"
)
_FAILURE = (
    r"^[= ]*(Tests?( Files| Suites)?:? +)?(\d+ [a-z]+(,| \|) )*[1-9]\d* (failed|failing|fail)\b"
    r"|^[= ]*(\d+ [a-z]+, )*[1-9]\d* errors? in \d|^(--- )?FAIL(ED)?([ \t:]|$)"
    r"|^test result: FAILED|^[#\u2139] fail [1-9]|^\d+ (example|test)s?, [1-9]\d* failure"
    r"|^Found [1-9]\d* errors?(?!.* 0 remaining)|\berror TS\d+:|\d problems? \([1-9]\d* error"
    r"|\] Error \d+ \(ignored\)$|\.{3}Failed$|^error: could not compile"
)
_IS_CUT = r"^\[[\d,]+ (bytes|characters) left out"


class Summary(Struct, frozen=True):
    passed: int | None
    """None if no runner gave a count, or a part of the output is missing."""
    has_a_pass: bool
    has_an_empty_run: bool
    has_a_failure: bool
    gave_up: bool
    """Whether the runner left out the tests after one that failed."""


def summary_of(output: str) -> Summary:
    def has(pattern: str) -> bool:
        return re.search(pattern, output, re.MULTILINE) is not None

    counts = [_count(found) for row in _COUNTS for found in re.finditer(row, output, re.MULTILINE)]
    if found := re.search(_UNITTEST_FAILED, output, re.MULTILINE):
        failed = set(re.findall(_UNITTEST_FAILURE, output, re.MULTILINE))
        counts.append(max(0, _count(found) - len(failed)))
    if crates := re.findall(_CARGO, output, re.MULTILINE):
        counts.append(sum(map(int, crates)))
    if go_tests := re.findall(_GO_TEST, output, re.MULTILINE):
        counts.append(go_tests.count("PASS"))
    has_a_pass = any(counts) or (not go_tests and has(_UNCOUNTED_PASS))
    return Summary(
        passed=sum(counts) if counts and not has(_IS_CUT) else None,
        has_a_pass=has_a_pass,
        has_an_empty_run=0 in counts or (not has_a_pass and has(_NOTHING)),
        has_a_failure=has(_FAILURE),
        gave_up=has(_GAVE_UP),
    )


def _count(found: re.Match[str]) -> int:
    return max(0, int(found[1] or 0) - int(found.groupdict().get("skipped") or 0))
