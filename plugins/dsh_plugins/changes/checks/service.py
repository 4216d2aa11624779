"""Provides `Checks`: runs them, looks at the session's tests, and logs the verdict."""

from collections.abc import Sequence
from contextlib import suppress

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.lib.runs.line import read_line
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.changes import Changes, Work
from dsh_acp.seams.checks import Check, Checked, CheckOutcome, CheckResult, Checks, Proof
from dsh_acp.seams.events import Record, ToolFinished
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session
from dsh_plugins.changes.checks import finding, words
from dsh_plugins.changes.checks.proving import Prover
from dsh_plugins.changes.checks.running import run_check
from dsh_plugins.changes.checks.tests import ChangedTests, belongs_to_tests, compared, language_of

MAX_TEST_FILE_BYTES = 2**20
REPORTED_CHARACTERS = 3000


class ProjectChecks(Checks):
    def __init__(self, ctx: Context, configured: Sequence[str]) -> None:
        self._ctx, self._session, self._configured = ctx, ctx[Session], configured

    async def find(self, records: Sequence[Record] | None = None) -> list[Check]:
        configured = [Check(command) for command in self._configured]
        return configured or await finding.found(self._ctx[Files], self._session, records)

    async def run(self, checks: Sequence[Check], parent: str | None = None) -> Checked:
        changes, start = self._ctx.get(Changes), self._session.records[-1].seq + 1
        results = [(await run_check(self._ctx, check, parent))[0] for check in checks]
        meanwhile = changes.since(start).values() if changes else ()
        # What a build makes is new or ignored. Any other file may have been read before it changed.
        moved = [c.path for c in meanwhile if c.before.kind == "file" and not c.ignored]
        verdict = _verdict(results, has_moved=bool(moved))
        work = [each for each in await changes.work() if _is_inside(each)] if changes else []
        changed = await self._changed_tests(work)
        has_run = any(result.outcome != "unknown" for result in results)
        proofs = await self._prove(changed, work, checks, parent) if has_run else []
        added = {name for each in changed for name in each.added}  # it may only have moved
        deleted = [f"{e.path}::{name}" for e in changed for name in e.deleted if name not in added]
        skipped = [each.path for each in changed if each.skips_more]
        unsaved = list(map(self._session.label, await self._ctx[Files].unsaved()))
        paragraphs = [
            words.of_results(verdict, results),
            *words.of_files(moved, unsaved),
            *words.of_proofs(proofs),
            *words.of_lost_tests(deleted, skipped),
        ]
        details = tuple(results), tuple(proofs), tuple(deleted), tuple(skipped)
        checked = Checked(verdict, "\n\n".join(paragraphs), *details)
        self._session.append(checked)
        return checked

    def report(self, checked: Checked) -> str:
        failed = {each.call: each.check for each in checked.results if each.outcome != "passed"}
        outputs = [
            f"{code(failed[end.id].command)} ended with:\n{_end_of(text_of(end.content))}"
            for end in self._session.all(ToolFinished)
            if end.id in failed
        ]
        return "\n\n".join([checked.text, *outputs])

    async def _changed_tests(self, work: Sequence[Work]) -> list[ChangedTests]:
        is_unreadable, changed = await self._ctx.collect(Unreadable()), []
        for each in work:
            path = self._session.cwd / each.path
            if is_unreadable(path) or not (language_of(each.path) or belongs_to_tests(each.path)):
                continue
            before = self._ctx[Changes].content(each.change.before, MAX_TEST_FILE_BYTES)
            now = b""
            if each.now.kind == "file":
                with suppress(FileNotFoundError):
                    now = await self._ctx[Files].read_saved(path)
            if len(now) <= MAX_TEST_FILE_BYTES:
                versions = text.decode(before or b""), text.decode(now)
                changed.append(await run_sync(compared, each.path, *versions))
        return changed

    async def _prove(
        self,
        changed: Sequence[ChangedTests],
        work: Sequence[Work],
        checks: Sequence[Check],
        parent: str | None,
    ) -> list[Proof]:
        if not (to_try := [each for each in changed if each.to_try]):
            return []
        keep = [each.path for each in work if belongs_to_tests(each.path)]
        if len(keep) == len(work):
            doubt = "The thread changed only tests, so there is no change to take away."
            return [Proof(e.path, e.to_try, not e.changed, doubt=doubt) for e in to_try]
        lines = (read_line(c.command, str(self._session.path(c.folder)), 0) for c in checks)
        runs = [*finding.run_by(self._session), *(run for line in lines for run in line.runs)]
        repeatable = [run for run in runs if finding.is_plain(run, self._session.cwd)]
        return await Prover(self._ctx, parent).prove(to_try, keep, repeatable)


def _is_inside(work: Work) -> bool:
    return work.change.is_to_a_file and not work.path.startswith("/")


def _verdict(results: Sequence[CheckResult], has_moved: bool) -> CheckOutcome:
    outcomes = {result.outcome for result in results}
    if "failed" in outcomes:
        return "failed"
    return "passed" if outcomes == {"passed"} and not has_moved else "unknown"


def _end_of(output: str) -> str:
    return block(
        output if len(output) <= REPORTED_CHARACTERS else f"…{output[-REPORTED_CHARACTERS:]}"
    )
