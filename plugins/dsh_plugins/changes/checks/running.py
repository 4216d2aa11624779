"""Runs one check as an ordinary `bash` call, with its card, the policy and the sandbox."""

import json

from dsh_acp.kernel import Context
from dsh_acp.lib.runs.line import NOT_FOUND, read_line
from dsh_acp.lib.runs.summaries import Summary, summary_of
from dsh_acp.seams.checks import Check, CheckResult
from dsh_acp.seams.messages import ToolCall, new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

MAX_SECONDS = 3600

_REASONS = {
    "missing": "could not be run",
    "unfinished": "did not finish",
    "empty": "found nothing to run",
    "asked": "runs nothing",
    "unknown": "ran with an unknown result",
}


async def run_check(ctx: Context, check: Check, parent: str | None) -> tuple[CheckResult, Summary]:
    arguments = {"command": check.command, "workdir": check.folder, "timeoutMs": MAX_SECONDS * 1000}
    call = ToolCall(new_call_id(), "bash", json.dumps(arguments))
    result = await ctx[Tools].batch().call(call, parent)
    summary = summary_of(result.text)
    if result.exit_code is None:
        reason = "was not allowed to run" if result.refused else _REASONS["unfinished"]
        return CheckResult(check, "unknown", call.id, reason=reason), summary
    folder = str(ctx[Session].path(check.folder))
    runs = read_line(check.command, folder, result.exit_code, result.statuses, result.text).runs
    # A program that is no known check is judged by the line's status, as the user wrote it.
    outcomes = {run.outcome for run in runs if run.check or run.outcome in ("asked", "failed")}
    if result.exit_code == NOT_FOUND:
        outcomes.add("missing")
    doubts = [reason for outcome, reason in _REASONS.items() if outcome in outcomes]
    if "failed" in outcomes or (result.exit_code and not doubts):
        return CheckResult(check, "failed", call.id), summary
    if doubts:
        return CheckResult(check, "unknown", call.id, reason=doubts[0]), summary
    return CheckResult(check, "passed", call.id, summary.passed), summary
