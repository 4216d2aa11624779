"""The programs of a command line that say something about the code, and how each of them ended."""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from dsh_acp.kernel import Failure
from dsh_acp.lib import shell
from dsh_acp.lib.runs import LOST, Outcome, Run
from dsh_acp.lib.runs.summaries import Summary, summary_of
from dsh_acp.lib.runs.targets import targets_of
from dsh_acp.lib.shell import SimpleCommand, programs
from dsh_acp.lib.shell.invocation import Invocation
from dsh_acp.lib.shell.programs import Words, by_name, leading
from dsh_acp.seams.events import Exit

NOT_FOUND, BROKEN_PIPE = 127, 141
MAX_SHELLS = 3

_SETS_UP = r"export|source|\.|unset|(conda|mamba|micromamba) activate|nvm use"
_WRITES_NOTHING = (
    rf"{_SETS_UP}|{programs.PRINTER}|cd|pushd|popd|ls|cat|head|tail|wc|cut|[ef]?grep|rg|set|which"
    r"|printf|date|test|\[|diff|cmp|jq|git (status|diff|log|show|ls-files|rev-parse)"
)
_ONLY_ASKS = (
    r"-h|-V|--(version|help|collect-only|co|list|dry-run|fixtures(-per-test)?|setup-(plan|only)"
    r"|markers|no-run|init|show-?[cC]onfig|print-config|show-(files|settings)|listTests)|-list"
)
_ALSO_ONLY_ASKS = {
    r"g?make": r"-[a-z]*[nqtv][a-z]*|--(just-print|recon|question|touch)",
    r"go|just|task|rake": "-n",
    r"tsc|eslint|jest|vitest": "-v",
    r"tox|nox": "-l|-a|--notest",
}


class Step(Struct, frozen=True):
    """One simple command of a line."""

    command: SimpleCommand
    folder: str
    outcome: Outcome

    @property
    def words(self) -> Words:
        return tuple(word.text for word in self.command.words)


class Ran(Struct, frozen=True):
    runs: tuple[Run, ...]
    may_write: bool
    """Whether a command that is no check could have changed files."""


def read_line(
    line: str, folder: str, status: int | None, statuses: Sequence[Exit] = (), output: str = ""
) -> Ran:
    """`status` is None for a line that did not end by itself."""
    steps = _steps(line, folder, status, statuses, MAX_SHELLS)
    invocations = [_invocation(step.words) for step in steps]
    writers = [n for n, step in enumerate(steps) if _may_write(step, invocations[n])]
    runs, setup = [], list[str]()
    for index, (step, invocation) in enumerate(zip(steps, invocations, strict=True)):
        variables = tuple(f"{name}={value.text}" for name, value in step.command.variables)
        words = (*variables, *step.words)
        has_failed = step.outcome == "failed"
        is_a_failed_script = has_failed and step.words[:1] in (("source",), (".",))
        if not step.words or (leading(step.words, _SETS_UP) and not is_a_failed_script):
            setup.append(" ".join(words))
        elif not invocation.is_chore or _only_asks(invocation) or is_a_failed_script:
            # To a script, `-h` may mean a host, so a failure counts all the same.
            is_a_question = _only_asks(invocation) and (not has_failed or "--help" in words)
            is_plain = LOST not in step.folder and not any("$" in word for word in (*words, *setup))
            run = Run(
                words,
                step.folder,
                "asked" if is_a_question else step.outcome,
                _check(invocation),
                tuple(setup) if is_plain else (line,),
                follows_a_writer=any(writer < index for writer in writers),
                precedes_a_writer=any(writer > index for writer in writers),
                targets=targets_of(step.words, _check(invocation), step.folder),
            )
            runs.append(run)
    if status and not statuses and any(run.outcome == "unknown" for run in runs):
        # It is not known which part is at fault, so the whole line is named.
        whole = tuple(line.split())
        check = max(run.check for run in runs)
        last = structs.replace(runs[-1], words=whole, folder=folder, targets=())
        runs = [structs.replace(last, check=check, outcome="failed")]
    is_filtered = any(step.command.is_fed or step.command.redirections for step in steps)
    is_filtered |= any(each.redirections for each in _commands(line))
    summary = summary_of(output if runs else "")
    return Ran(tuple(_as_reported(runs, summary, is_filtered)), bool(writers))


def _steps(
    line: str, folder: str, status: int | None, statuses: Sequence[Exit], shells: int
) -> list[Step]:
    pipelines = shell.pipelines(line)
    written = [command for pipeline in pipelines for command in pipeline.commands]
    is_a_chain = len(written) == len(pipelines) and all(p.operator == "&&" for p in pipelines[1:])
    if statuses:
        unread = iter(written)  # a logged command may be cut
        parts = [
            (next((w for w in unread if w.startswith(each.command)), each.command), each.status)
            for each in statuses
        ]
    elif status is not None and pipelines and is_a_chain and (len(written) == 1 or status == 0):
        parts = [(command, status) for command in written]
    elif (inner := re.fullmatch(r"\s*\(([^()]*)\)\s*", line)) and shells:
        return _steps(inner[1], folder, status, (), shells - 1)
    else:
        outcome: Outcome = "unfinished" if status is None else "unknown"
        steps = (Step(each, _either(folder, each), outcome) for each in _commands(line))
        return [inner for step in steps for inner in _behind_a_shell(step, None, shells)]
    return list(_in_order(parts, folder, shells))


def _in_order(parts: Sequence[tuple[str, int]], folder: str, shells: int) -> Iterator[Step]:
    for text, status in parts:
        if not (commands := _commands(text)):
            continue
        *substituted, command = commands
        # Only a bare assignment ends with the status of its `$(…)`.
        inner: Outcome = "failed" if status and not command.words else "unknown"
        yield from (Step(each, _either(folder, each), inner) for each in substituted)
        step = Step(command, folder, _outcome(status))
        yield from _behind_a_shell(step, status, shells)
        if status == 0 and step.words[:1] in (("cd",), ("pushd",), ("popd",)):
            places = command.words[1:]
            is_plain = len(places) == 1 and places[0].kind == "literal" and places[0].text != "-"
            folder = os.path.normpath(os.path.join(folder, places[0].text if is_plain else LOST))


def _behind_a_shell(step: Step, status: int | None, shells: int) -> list[Step]:
    """The commands of a `bash -c`, or else the step itself."""
    tool = Invocation(step.words).likely_tool
    is_a_shell = len(tool) == 3 and re.fullmatch(r"(ba|da|z)?sh -\w*c", " ".join(tool[:2]))
    if not is_a_shell or not shells:
        return [step]
    steps = _steps(tool[2], step.folder, status, (), shells - 1)
    outcome = "failed" if status else step.outcome if status is None else "unknown"
    given = step.command.variables
    return [
        Step(
            structs.replace(each.command, variables=(*given, *each.command.variables)),
            each.folder,
            outcome if each.outcome in ("unknown", "unfinished") else each.outcome,
        )
        for each in steps
    ]


def _either(folder: str, command: SimpleCommand) -> str:
    """The folder of a command whose `cd`s have no known status."""
    only = min(command.folders) if len(command.folders) == 1 else LOST
    return os.path.normpath(os.path.join(folder, only))


def _commands(line: str) -> Sequence[SimpleCommand]:
    try:
        return shell.parse(line).commands
    except Failure:
        return ()


def _invocation(words: Words) -> Invocation:
    """The command that really runs, looking behind `command`, `xargs` and `find -exec`."""
    if words[:1] == ("command",) and words[1:] and not words[1].startswith("-"):
        return Invocation(words[1:])
    if words[:1] == ("xargs",):
        programs_at = (n for n, word in enumerate(words) if n and re.match(r"[A-Za-z_./]", word))
        return Invocation(words[next(programs_at, 0) :])
    if words[:1] == ("find",) and "-exec" in words:
        return Invocation(words[words.index("-exec") + 1 :])
    return Invocation(words)


def _check(invocation: Invocation) -> str:
    return invocation.check or " ".join(leading(invocation.likely_tool, programs.FIXING_CHECK))


def _only_asks(invocation: Invocation) -> bool:
    tool = invocation.likely_tool
    if not tool or leading(tool, programs.CHORE):
        return False
    own = [flag for program, flag in _ALSO_ONLY_ASKS.items() if re.fullmatch(program, tool[0])]
    return any(re.fullmatch(flag, word) for flag in (_ONLY_ASKS, *own) for word in tool[1:])


def _may_write(step: Step, invocation: Invocation) -> bool:
    files = (each.file.text for each in step.command.redirections if each.writes)
    if not all(name.startswith(("/dev/", "/tmp/")) for name in files):
        return True
    if invocation.check:
        return "--fix" in step.words
    return bool(step.words) and not leading(by_name(invocation.tool), _WRITES_NOTHING)


def _outcome(status: int) -> Outcome:
    if status == BROKEN_PIPE:  # as `head` makes it
        return "unfinished"
    if status == NOT_FOUND:
        return "missing"
    return "failed" if status else "succeeded"


def _as_reported(runs: Sequence[Run], summary: Summary, is_filtered: bool) -> Iterator[Run]:
    """The runs, with what their shared output adds to their statuses."""
    tests = [run for run in runs if is_a_test(run) and run.outcome != "asked"]
    is_unexplained = summary.has_a_failure and not any(run.outcome == "failed" for run in runs)
    for run in runs:
        outcome, is_alone = run.outcome, tests == [run]
        found_nothing = summary.has_an_empty_run and not (summary.has_a_pass and is_alone)
        if outcome in ("succeeded", "unknown") and is_unexplained and (run in tests or not tests):
            outcome = "failed" if len(tests or runs) == 1 else "unknown"
        elif outcome == "failed" and is_alone and found_nothing and not summary.has_a_failure:
            outcome = "empty"
        elif outcome == "succeeded" and run.check and (run in tests or not tests):
            must_say_so = leading(tuple(run.check.split()), programs.SUMS_UP)
            may_have_said_so = "--if-present" in run.words or (run in tests and is_filtered)
            if found_nothing:
                outcome = "empty" if len(tests or runs) == 1 else "unknown"
            elif not summary.has_a_pass and (must_say_so or may_have_said_so):
                outcome = "unknown"
        passed = summary.passed if is_alone and outcome == "succeeded" else None
        has_begun = run not in tests or summary.has_a_failure or summary.has_a_pass
        yield structs.replace(run, outcome=outcome, passed=passed, has_begun=has_begun)


def is_a_test(run: Run) -> bool:
    """Whether a run is a check that runs tests, and not a linter or a build."""
    return bool(re.search(r"test|jest|mocha|rspec|phpunit|\b[tn]ox\b", run.check))
