"""Runs a session's new tests in a copy of the workspace that lacks its other changes.

A test may fail there for the copy's sake, so one that does is run again in a copy that has the
changes. The sandbox hides the original from both, so they can neither import nor change it.
"""

import os
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from pathlib import Path

import anyio
from msgspec import structs

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.runs import Run
from dsh_acp.lib.runs.summaries import Summary
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.checks import Check, CheckResult, Proof
from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import FindVariables
from dsh_acp.seams.sandbox import Confine, Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Worktree, Worktrees
from dsh_plugins.changes.checks.running import run_check
from dsh_plugins.changes.checks.selecting import selecting
from dsh_plugins.changes.checks.tests import ChangedTests

MAX_FILES = 10

Outcomes = dict[str, tuple[CheckResult, Summary]]

# The session's other commands, such as a job's, must not be led to the copy.
_copy_in_use: ContextVar[Worktree | None] = ContextVar("the copy of this task", default=None)


class Prover:
    def __init__(self, ctx: Context, parent: str | None) -> None:
        self._ctx, self._parent = ctx, parent

    async def prove(
        self, changed: Sequence[ChangedTests], keep: Collection[str], runs: Sequence[Run]
    ) -> list[Proof]:
        """`keep` has the paths that belong to tests, and `runs` the checks that have run."""
        doubts = {each.path: f"Only {MAX_FILES} files are tried." for each in changed[MAX_FILES:]}
        commands, files, root = {}, self._ctx[Files], self._ctx[Session].cwd
        for each in changed[:MAX_FILES]:
            try:
                if each.path not in keep and each.with_old_code is None:
                    raise Failure("Its tests cannot be told from its code.")
                commands[each.path] = await selecting(files, root, each, runs)
            except Failure as failure:
                doubts[each.path] = str(failure)
        without: Outcomes = {}
        with_it: Outcomes = {}
        try:
            if commands:
                async with self._copy(since=0, keep=keep) as copy:
                    _put_tests_beside_old_code(copy, changed)
                    without = await self._run_all(copy, commands)
            if failing := {p: c for p, c in commands.items() if without[p][0].outcome == "failed"}:
                async with self._copy() as copy:
                    with_it = await self._run_all(copy, failing)
        except Failure as failure:
            doubts |= dict.fromkeys(commands, str(failure))
        return [_proof(each, doubts.get(each.path, ""), without, with_it) for each in changed]

    async def _run_all(self, copy: Worktree, commands: dict[str, Check]) -> Outcomes:
        outcomes = {}
        for path, check in commands.items():
            there = Check(check.command, str(copy.workspace / check.folder))
            outcomes[path] = await run_check(self._ctx, there, self._parent)
        return outcomes

    @asynccontextmanager
    async def _copy(
        self, since: int | None = None, keep: Collection[str] = ()
    ) -> AsyncIterator[Worktree]:
        worktrees = self._ctx.get(Worktrees)
        if worktrees is None:
            raise Failure("The row `worktrees` is not running.")
        name = f"{'with' if since is None else 'without'}-the-change-{os.urandom(3).hex()}"
        copy, ctx = await worktrees.make(name, since=since, keep=keep), self._ctx.branch()
        token = _copy_in_use.set(copy)
        try:
            if copy.doubts:
                raise Failure(" ".join(copy.doubts))
            self._lead_commands_to(ctx, copy, worktrees.variables(copy))
            yield copy
        finally:
            _copy_in_use.reset(token)
            with anyio.CancelScope(shield=True):
                await ctx.close()
                await worktrees.remove(copy)

    def _lead_commands_to(self, ctx: Context, copy: Worktree, variables: dict[str, str]) -> None:
        self._ctx[Boundary].allow_writing(ctx, Path(copy.top))

        @ctx.on(FindVariables)
        def of_the_copy(wanted: FindVariables) -> list[tuple[str, str]]:
            is_meant = _copy_in_use.get() is copy and not wanted.with_secrets
            return list(variables.items()) if is_meant else []

        @ctx.wrap(Confine)
        async def hide_the_original(_: Confine, next: Next[Terms]) -> Terms:
            terms = await next()
            if _copy_in_use.get() is not copy:
                return terms
            return structs.replace(terms, hidden=(*terms.hidden, Path(copy.original)))


def _put_tests_beside_old_code(copy: Worktree, changed: Sequence[ChangedTests]) -> None:
    """Write the new tests into the copy. Nothing has run there yet, so no link can be planted."""
    for each in changed:
        path = copy.workspace / each.path
        if each.with_old_code is not None and path.resolve() == path and path.is_file():
            path.write_text(each.with_old_code)


def _proof(tests: ChangedTests, doubt: str, without: Outcomes, with_it: Outcomes) -> Proof:
    proof = Proof(tests.path, tests.to_try, are_new=not tests.changed, doubt=doubt)
    if doubt:
        return proof
    result, summary = without[tests.path]
    if result.outcome == "unknown":
        return structs.replace(proof, doubt=f"Without the change, its runner {result.reason}.")
    if result.outcome == "passed":
        return structs.replace(proof, pass_without=result.passed or len(tests.to_try))
    control = with_it[tests.path][0]
    if control.outcome != "passed":
        how = control.reason or "fails too"
        return structs.replace(proof, doubt=f"In a copy with the change, its runner {how}.")
    passing = summary.passed or 0
    failing = 1 if summary.gave_up else (control.passed or len(tests.to_try)) - passing
    if failing <= 0 or (summary.has_a_pass and summary.passed is None):
        return structs.replace(proof, doubt="Its runner does not show which test failed.")
    return structs.replace(proof, fail_without=failing, pass_without=passing)
