"""What `/check` says."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dsh_acp.lib.wording import listed
from dsh_acp.seams.checks import Check, CheckOutcome, CheckResult, Proof
from dsh_acp.seams.markdown import code

MAX_NAMED = 5

_HOW = 'Give one, as in `/check make test`, or set `checks = ["make test"]` in your config.'
_NONE = f"No check was found: the project declares none, and this thread has run none. {_HOW}"
_MARKS = {"passed": "✓", "failed": "✗", "unknown": "○"}


def listing(checks: Sequence[Check], is_configured: bool) -> str:
    if not checks:
        return _NONE
    source = "the config" if is_configured else "the project's files and this thread's commands"
    rows = "\n".join(f"- {_name(check)}" for check in checks)
    return f"`/check` runs these, from {source}:\n\n{rows}\n\nThe setting `checks` chooses others."


def of_results(verdict: CheckOutcome, results: Sequence[CheckResult]) -> str:
    if not results:
        return f"○ {_NONE}"
    sentences = []
    for result in results:
        count = f" ({result.passed:,} passed)" if result.passed else ""
        sentences.append(f"{_name(result.check)} {result.reason or result.outcome}{count}.")
    return " ".join([_MARKS[verdict], *sentences])


def of_files(moved: Sequence[str], unsaved: Sequence[str]) -> Iterator[str]:
    if moved:
        yield f"{_names(moved)} changed while the checks ran."
    if unsaved:
        yield f"The checks did not see the unsaved text in {_names(unsaved)}."


def of_proofs(proofs: Sequence[Proof]) -> Iterator[str]:
    if showing := [proof for proof in proofs if proof.fail_without]:
        count = sum(proof.fail_without for proof in showing)
        fail, passes = ("fails", "passes") if count == 1 else ("fail", "pass")
        yield f"{count:,} {_tests(showing, count)} {fail} without the change and {passes} with it."
    if idle := [proof for proof in proofs if proof.pass_without]:
        count = sum(proof.pass_without for proof in idle)
        which = f"{count:,}" if showing or count > 1 else "The"
        passes, they = ("passes", "it does") if count == 1 else ("pass", "they do")
        yield (
            f"{which} {_tests(idle, count)} {passes} without the change too, so {they} not show "
            f"the fix: in {_names([proof.path for proof in idle])}."
        )
    doubted: defaultdict[str, list[str]] = defaultdict(list)
    for proof in proofs:
        if proof.doubt:
            doubted[proof.doubt].append(proof.path)
    for doubt, paths in doubted.items():
        yield f"Whether the tests in {_names(paths)} show the change is not known. {doubt}"


def of_lost_tests(deleted: Sequence[str], skipped: Sequence[str]) -> Iterator[str]:
    if deleted:
        tests = "this test" if len(deleted) == 1 else "these tests"
        yield f"The thread deleted or renamed {tests}: {_names(deleted)}."
    if skipped:
        yield f"The thread skipped tests, or marked them as failing, in {_names(skipped)}."


def _tests(proofs: Sequence[Proof], count: int) -> str:
    kind = "new" if all(proof.are_new for proof in proofs) else "new or changed"
    return f"{kind} {'test' if count == 1 else 'tests'}"


def _name(check: Check) -> str:
    return code(check.command) + ("" if check.folder == "." else f" in {code(check.folder)}")


def _names(names: Sequence[str]) -> str:
    return listed([code(name) for name in names], MAX_NAMED)
